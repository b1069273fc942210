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
