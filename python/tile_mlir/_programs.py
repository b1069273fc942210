"""The programs behind the small ready-made ops."""

from functools import partial
from typing import NamedTuple

from ._activations import ACTIVATIONS
from ._ir import DYNAMIC, Function, Scalar, Value, blocks

_SILU = ACTIVATIONS["silu"]


class Elements(NamedTuple):
    """The element types of a product's tensors, or None for those that it lacks."""

    operands: str
    ends: str | None
    bias: str | None
    out: str


def ragged_rows(types: Elements, weights: tuple[int, ...], transposes: bool = False) -> Function:
    """The weights are [G, K, N] however they are stored: the runtime tells the compiler that.

    With `transposes` the result is [N, M], which makes ragged columns of transposed operands.
    """
    assert types.ends
    groups, depth, columns = weights
    f = Function("grouped_mm")
    a = f.argument("b" if transposes else "a", types.operands, DYNAMIC, depth)
    b = f.argument("a" if transposes else "b", types.operands, *weights)
    offs = f.argument("offs", types.ends, groups)
    bias = f.argument("bias", types.bias, groups, columns) if types.bias else None
    out = f.round(f.add_by_group(f.grouped_gemm(a, b, offs), bias, offs), types.out)
    return f.returns(f.transpose(out) if transposes else out)


def matrices(types: Elements, result: tuple[int, ...]) -> Function:
    """A matrix for each group, of a ragged K if there are ends and else of a batch."""
    groups, rows, columns = result
    f = Function("grouped_mm")
    if types.ends:
        a = f.argument("a", types.operands, rows, DYNAMIC)
        b = f.argument("b", types.operands, DYNAMIC, columns)
        product = f.ragged_k_gemm(a, b, f.argument("offs", types.ends, groups))
    else:
        a = f.argument("a", types.operands, groups, DYNAMIC, DYNAMIC)
        product = f.batch_gemm(a, f.argument("b", types.operands, groups, DYNAMIC, columns))
    if types.bias:
        bias = f.argument("bias", types.bias, groups, columns)
        product = f.map(Scalar.__add__, product, f.repeat_rows(bias, product))
    return f.returns(f.round(product, types.out))


def scaled_grouped_mm(
    element: str, weights: tuple[int, ...], ends: str, scale_ranks: tuple[int, int], out: str
) -> Function:
    """Scales of ranks 2 and 3 are by block. Lower ranks make an epilogue."""
    groups, depth, columns = weights
    f = Function("scaled_grouped_mm")
    a = f.argument("a", element, DYNAMIC, depth)
    b = f.argument("b", element, *weights)
    offs = f.argument("offs", ends, groups)
    rank_a, rank_b = scale_ranks
    if rank_a > 1 or rank_b > 2:
        scale_a = f.argument("scale_a", "f32", DYNAMIC, blocks(depth))
        scale_b = f.argument("scale_b", "f32", groups, blocks(depth), blocks(columns))
        return f.returns(f.round(f.grouped_gemm(a, b, offs, scale_a, scale_b), out))
    scale_a = f.argument("scale_a", "f32", *[DYNAMIC] * rank_a)
    scale_b = f.argument("scale_b", "f32", *(groups, columns)[:rank_b])
    product = f.grouped_gemm(a, b, offs)
    if rank_b:
        scale_b = f.expand_groups(scale_b, offs, product)
    return f.returns(f.map(lambda x, s, t: x * s * t, product, scale_a, scale_b, element=out))


def silu(element: str, rank: int) -> Function:
    f = Function("silu")
    return f.returns(f.silu(f.argument("x", element, *[DYNAMIC] * rank)))


def silu_backward(element: str, rank: int) -> Function:
    f = Function("silu_backward")
    grad, x = (f.argument(name, element, *[DYNAMIC] * rank) for name in ("grad", "x"))
    return f.returns(f.map(partial(_SILU.gradient, 0), grad, x, element=element))


def _halves(f: Function, element: str, width: int) -> list[Value]:
    x = f.argument("x", element, DYNAMIC, 2 * width)
    return [f.columns(x, start, width) for start in (0, width)]


def silu_and_mul(element: str, width: int) -> Function:
    """`width` counts the result's columns."""
    f = Function("silu_and_mul")
    return f.returns(f.map(_SILU.value, *_halves(f, element, width), element=element))


def silu_and_mul_backward(element: str, width: int) -> Function:
    f = Function("silu_and_mul_backward")
    inputs = [f.argument("grad", element, DYNAMIC, width), *_halves(f, element, width)]
    parts = [f.map(partial(_SILU.gradient, i), *inputs, element=element) for i in (0, 1)]
    return f.returns(f.concat(parts))
