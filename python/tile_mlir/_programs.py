"""The programs behind the small ready-made ops."""

from ._ir import DYNAMIC, Function, blocks


def grouped_mm(
    element: str, weights: tuple[int, ...], ends: str, bias: str | None, out: str
) -> Function:
    """The weights are [G, K, N] however they are stored: the runtime tells the compiler that."""
    groups, depth, columns = weights
    f = Function("grouped_mm")
    a = f.argument("a", element, DYNAMIC, depth)
    b = f.argument("b", element, *weights)
    offs = f.argument("offs", ends, groups)
    addend = f.argument("bias", bias, groups, columns) if bias else None
    return f.returns(f.round(f.add_by_group(f.grouped_gemm(a, b, offs), addend, offs), out))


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


def silu_and_mul(element: str, width: int) -> Function:
    """`width` counts the result's columns."""
    f = Function("silu_and_mul")
    x = f.argument("x", element, DYNAMIC, 2 * width)
    halves = f.columns(x, 0, width), f.columns(x, width, width)
    return f.returns(f.map(lambda gate, up: gate.apply("tile.silu") * up, *halves, element=element))
