"""The program of an expert layer. examples/moe.mlir is its plainest form."""

from dataclasses import dataclass

from ._activations import Activation
from ._ir import DYNAMIC, Function, Value, blocks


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

    def activate(self, f: Function, parts: list[Value], element: str) -> Value:
        gate, up = self.activation
        if not self.gate:
            return f.map(gate.value, *parts, element=element)
        return f.map(lambda g, u: gate.value(g) * up.value(u), *parts, element=element)

    def forward(self) -> Function:
        f = Function("moe")
        x = f.argument("x", self.element, DYNAMIC, self.hidden)
        stored = self.fp8 or self.element
        gate_up = f.argument("gate_up", stored, self.experts, self.width, self.hidden)
        down = f.argument("down", stored, self.experts, self.hidden, self.intermediate)
        ids = f.argument("ids", self.ids, DYNAMIC, self.top_k)
        weights = f.argument("weights", self.weights, DYNAMIC, self.top_k)
        gate_up_bias = self._bias(f, "gate_up_bias", self.gate_up_bias, self.width)
        down_bias = self._bias(f, "down_bias", self.down_bias, self.hidden)

        rows, ends, positions, _ = f.route(ids, self.experts)
        first = self._project(f, x, gate_up, ends, rows)
        parts = self.split(f, f.add_by_group(first, gate_up_bias, ends))
        active = self.activate(f, parts, "f32" if self.fp8 else self.element)
        second = self._project(f, active, down, ends)
        outputs = f.round(f.add_by_group(second, down_bias, ends), self.element)
        return f.returns(f.round(f.combine(outputs, positions, weights), self.element))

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
