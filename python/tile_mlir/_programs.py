"""The programs behind the small ready-made ops."""

from ._ir import DYNAMIC, Function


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


def silu(element: str, rank: int) -> Function:
    f = Function("silu")
    return f.returns(f.silu(f.argument("x", element, *[DYNAMIC] * rank)))


def silu_and_mul(element: str, width: int) -> Function:
    """`width` counts the result's columns."""
    f = Function("silu_and_mul")
    x = f.argument("x", element, DYNAMIC, 2 * width)
    halves = f.columns(x, 0, width), f.columns(x, width, width)
    return f.returns(f.map(lambda gate, up: gate.apply("tile.silu") * up, *halves, element=element))
