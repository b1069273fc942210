"""Operands and an f64 reference for the tests that run on a GPU."""

import pytest

torch = pytest.importorskip("torch")

import tile_mlir.torch as tile  # noqa: E402

TOLERANCE = {torch.float32: 2e-5, torch.float16: 1e-3, torch.bfloat16: 8e-3}


def randn(*shape, dtype=torch.bfloat16):
    return torch.randn(shape, dtype=dtype, device="cuda")


def operands(sizes, k, n, dtype=torch.bfloat16, spare_rows=0):
    """The weights are stored [G, N, K], as in a checkpoint."""
    torch.manual_seed(0)
    offs = torch.tensor(sizes, device="cuda").cumsum(0).int()
    a = randn(sum(sizes) + spare_rows, k, dtype=dtype)
    return a, randn(len(sizes), n, k, dtype=dtype).mul_(max(k, 1) ** -0.5).mT, offs


def reference(a, b, offs, bias=None):
    out = a.new_zeros(len(a), b.shape[2], dtype=torch.float64)
    start = 0
    for group, end in enumerate(offs.tolist()):
        if end > start:
            out[start:end] = a[start:end].double() @ b[group].double()
            if bias is not None:
                out[start:end] += bias.expand(len(b), b.shape[2])[group]
        start = end
    return out


def assert_close(found, expected):
    """The expected values are of the order of one."""
    tolerance = TOLERANCE[found.dtype]
    torch.testing.assert_close(
        found.double(), expected, rtol=tolerance, atol=tolerance, equal_nan=True
    )


def check_product(a, b, offs, bias=None, out_dtype=None):
    expected = reference(a, b, offs, bias)
    # The allocator hands this block out again, so an element that is skipped shows.
    torch.full_like(expected, torch.nan, dtype=out_dtype or a.dtype)
    found = tile.grouped_mm(a, b, offs=offs, bias=bias, out_dtype=out_dtype)
    assert found.dtype == (out_dtype or a.dtype)
    assert_close(found, expected)
    return found


def assert_near(found, expected):
    """For results that pass through roundings on the way, so that errors go by the typical size."""
    typical = float(expected.square().mean().sqrt()) if expected.numel() else 0
    tolerance = 4 * TOLERANCE[found.dtype]
    torch.testing.assert_close(found.double(), expected, rtol=tolerance, atol=tolerance * typical)


def layer_operands(
    tokens, experts=8, top_k=2, hidden=256, inner=192, dtype=torch.bfloat16, gated=True
):
    torch.manual_seed(0)
    gate_up = randn(experts, inner * (1 + gated), hidden, dtype=dtype) * hidden**-0.5
    down = randn(experts, hidden, inner, dtype=dtype) * inner**-0.5
    scores, ids = randn(tokens, experts, dtype=torch.float32).topk(top_k)
    return randn(tokens, hidden, dtype=dtype), gate_up, down, ids.int(), scores.softmax(-1)


def activate(pre, gate="concatenated", activation="silu", alpha=1.702, limit=7.0):
    functions = {
        "silu": torch.nn.functional.silu,
        "gelu": torch.nn.functional.gelu,
        "gelu_tanh": lambda x: torch.nn.functional.gelu(x, approximate="tanh"),
        "relu": torch.relu,
        "relu2": lambda x: x.relu().square(),
    }
    if not gate:
        return functions[activation](pre)
    g, u = pre.chunk(2, -1) if gate == "concatenated" else (pre[:, ::2], pre[:, 1::2])
    if activation != "clamped_swiglu":
        return functions[activation](g) * u
    g = g.clamp(max=limit)
    return g * (alpha * g).sigmoid() * (u.clamp(-limit, limit) + 1)


def reference_moe(x, gate_up, down, ids, weights, gate_up_bias=None, down_bias=None, **options):
    def project(rows, matrices, bias, expert):
        return rows @ matrices[expert].double().T + (0 if bias is None else bias[expert].double())

    out = torch.zeros_like(x, dtype=torch.float64)
    for expert in sorted(set(ids.flatten().tolist()) & set(range(len(down)))):
        token, slot = torch.where(ids == expert)
        active = activate(project(x.double()[token], gate_up, gate_up_bias, expert), **options)
        y = project(active, down, down_bias, expert)
        out = out.index_add(0, token, y * weights.double()[token, slot, None])
    return out
