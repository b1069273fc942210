"""The program of an expert layer's gradients. examples/moe_backward.mlir explains the formulas."""

from collections.abc import Collection, Iterator
from functools import partial
from typing import NamedTuple

from ._ir import DYNAMIC, Function, Scalar, Value
from ._layer import Layer


class Step(NamedTuple):
    """One program of the backward pass. A gradient goes by the name of its argument."""

    results: tuple[str, ...]
    # A result of the first step that it reads: "d_pre" or "weighted".
    given: str | None = None


_LATER_STEPS = [
    Step(("x",), "d_pre"),
    Step(("gate_up", "gate_up_bias"), "d_pre"),
    Step(("down",), "weighted"),
]


def steps(wanted: Collection[str]) -> Iterator[Step]:
    """In this order the large temporaries are gone before the weights' gradients are allocated."""
    later = [
        Step(results, step.given)
        for step in _LATER_STEPS
        if (results := tuple(name for name in step.results if name in wanted))
    ]
    needed = {*wanted, *(step.given for step in later)}
    yield Step(tuple(n for n in ("d_pre", "weighted", "weights", "down_bias") if n in needed))
    yield from later


def backward(layer: Layer, step: Step, transposed: tuple[bool, bool]) -> Function:
    """Takes the layer's arguments, what `forward` saves, the output's gradient, and `step.given`.

    The gradients of the two weights have their last dimensions swapped where `transposed` says so.
    The compiler drops whatever is not returned.
    """
    f, element, inner = Function("moe_backward"), layer.element, layer.intermediate
    x, gate_up, down, _, weights, gate_up_bias, down_bias = layer.arguments(f)
    pre = f.argument("pre", element, DYNAMIC, layer.width)
    rows = f.argument("rows", "i32", DYNAMIC)
    ends = f.argument("ends", "i32", layer.experts)
    positions = f.argument("positions", "i32", DYNAMIC, layer.top_k)
    slots = f.argument("slots", "i32", DYNAMIC)
    dy = f.gather_rows(f.argument("grad", element, DYNAMIC, layer.hidden), rows)
    sorted_weights = f.gather_rows(f.add_dim(f.merge(weights, 0), 1), slots)

    def of_weights(d_out: Value, inputs: Value, swapped: bool) -> Value:
        lhs, rhs = (inputs, d_out) if swapped else (d_out, inputs)
        return f.round(f.ragged_k_gemm(f.transpose(lhs), rhs, ends), element)

    def of_bias(bias: Value | None, factors: Value, d_out: Value) -> Value | None:
        return bias and f.round(f.merge(f.ragged_k_gemm(factors, d_out, ends), 1), bias.element)

    def d_part(index: int, dh: Scalar, weight: Scalar, *parts: Scalar) -> Scalar:
        return layer.activation.gradient(index, dh * weight, *parts)

    parts = [f.columns(pre, start, inner) for start in range(0, layer.width, inner)]
    inputs = [f.grouped_gemm(dy, down, ends), f.merge(sorted_weights, 0), *parts]
    value = layer.activation.value
    d_parts = [f.map(partial(d_part, i), *inputs, element=element) for i in range(len(parts))]
    terms = f.map(lambda dh, _, *parts: dh * value(*parts), *inputs, element=element)
    weighted = f.map(lambda _, weight, *parts: weight * value(*parts), *inputs, element=element)
    d_pre = f.interleave(d_parts) if layer.gate == "interleaved" else f.concat(d_parts)
    if step.given == "d_pre":
        d_pre = f.argument("d_pre", element, DYNAMIC, layer.width)
    elif step.given == "weighted":
        weighted = f.argument("weighted", element, DYNAMIC, inner)

    # A sum along a row is a product with ones.
    d_slots = f.grouped_gemm(
        terms, f.ones(element, [layer.experts, 1, inner]), ends, transpose_b=True
    )
    if down_bias:
        bias_rows = f.add_dim(f.map(lambda bias: bias, down_bias, element=element), 1)
        d_slots = f.map(
            Scalar.__add__, d_slots, f.grouped_gemm(dy, bias_rows, ends, transpose_b=True)
        )
    d_weights = f.round(f.gather_rows(d_slots, f.merge(positions, 0)), weights.element)

    weight_row = f.transpose(f.map(lambda weight: weight, sorted_weights, element=element))
    found = {
        "d_pre": d_pre,
        "weighted": weighted,
        "weights": f.reshape_like(d_weights, weights),
        "down": of_weights(dy, weighted, transposed[1]),
        "down_bias": of_bias(down_bias, weight_row, dy),
        "gate_up": of_weights(d_pre, f.gather_rows(x, rows), transposed[0]),
        "gate_up_bias": of_bias(gate_up_bias, f.ones(element, [1, f.size(rows, 0)]), d_pre),
        "x": f.round(
            f.combine(f.round(f.grouped_gemm(d_pre, gate_up, ends), element), positions), element
        ),
    }
    return f.returns(*filter(None, (found[name] for name in step.results)))
