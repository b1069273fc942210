"""The program of an expert layer. examples/moe.mlir is its plainest form."""

from dataclasses import dataclass
from typing import NamedTuple

from ._activations import Activation
from ._ir import DYNAMIC, SCALE_BLOCK, Function, Value, blocks


class Arguments(NamedTuple):
    x: Value
    gate_up: Value
    down: Value
    ids: Value
    weights: Value
    gate_up_bias: Value | None
    down_bias: Value | None


@dataclass(frozen=True)
class Layer:
    """Everything that shapes the program. The strings at the end are element types."""

    experts: int
    top_k: int
    hidden: int
    intermediate: int
    activation: Activation
    gate: str | None
    element: str
    ids: str
    weights: str
    gate_up_bias: str | None = None
    down_bias: str | None = None
    # The type of block-scaled weights, to which both products' inputs are quantised.
    fp8: str | None = None

    @property
    def width(self) -> int:
        """The columns of the first product."""
        return self.intermediate * (2 if self.gate else 1)

    def split(self, f: Function, product: Value) -> list[Value]:
        """The gate and the up values, or without a gate the one product."""
        if not self.gate:
            return [product]
        start, step = (1, 2) if self.gate == "interleaved" else (self.intermediate, 1)
        return [f.columns(product, first, self.intermediate, step) for first in (0, start)]

    def arguments(self, f: Function) -> Arguments:
        stored = self.fp8 or self.element
        return Arguments(
            f.argument("x", self.element, DYNAMIC, self.hidden),
            f.argument("gate_up", stored, self.experts, self.width, self.hidden),
            f.argument("down", stored, self.experts, self.hidden, self.intermediate),
            f.argument("ids", self.ids, DYNAMIC, self.top_k),
            f.argument("weights", self.weights, DYNAMIC, self.top_k),
            self._bias(f, "gate_up_bias", self.gate_up_bias, self.width),
            self._bias(f, "down_bias", self.down_bias, self.hidden),
        )

    def forward(self, saves: bool = False, combines: bool = True) -> Function:
        """With `saves`, it also returns the pre-activation, gate first, and the routing.

        Without `combines` it stops early, and returns the first two arguments of `combine`.
        """
        f = Function("moe")
        x, gate_up, down, ids, weights, gate_up_bias, down_bias = self.arguments(f)
        rows, ends, positions, _ = routing = f.route(ids, self.experts)
        first = self._project(f, x, gate_up, ends, rows)
        first = f.add_by_group(first, gate_up_bias, ends)
        if (
            self.fp8
            and self.gate
            and (self.gate == "interleaved" or self.intermediate % SCALE_BLOCK)
        ):
            # Gate and up share blocks of scales, so the whole product goes through memory.
            first = f.round(first, self.element)
        parts = self.split(f, first)
        active = f.map(self.activation.value, *parts, element="f32" if self.fp8 else self.element)
        saved = [f.concat([f.round(p, self.element) for p in parts]), *routing] if saves else []
        second = self._project(f, active, down, ends)
        outputs = f.round(f.add_by_group(second, down_bias, ends), self.element)
        if not combines:
            return f.returns(outputs, positions)
        return f.returns(f.round(f.combine(outputs, positions, weights), self.element), *saved)

    def _bias(self, f: Function, name: str, element: str | None, columns: int) -> Value | None:
        return f.argument(name, element, self.experts, columns) if element else None

    def _project(
        self, f: Function, lhs: Value, weights: Value, ends: Value, rows: Value | None = None
    ) -> Value:
        """A product of `lhs`, or of those `rows` of it. In fp8 it adds an argument, the scales."""
        lhs, *scales = [
            f.gather_rows(value, rows) if rows else value
            for value in (f.quantize(lhs, self.fp8) if self.fp8 else [lhs])
        ]
        if self.fp8:
            name = f"{weights.name.removeprefix('%')}_scale"
            scales.append(f.argument(name, "f32", self.experts, *map(blocks, weights.shape[1:])))
        return f.grouped_gemm(lhs, weights, ends, *scales, transpose_b=True)


def combine(element: str, hidden: int, top_k: int, weights: str) -> Function:
    """The last step of a layer."""
    f = Function("moe")
    total = f.combine(
        f.argument("outputs", element, DYNAMIC, hidden),
        f.argument("positions", "i32", DYNAMIC, top_k),
        f.argument("weights", weights, DYNAMIC, top_k),
    )
    return f.returns(f.round(total, element))
