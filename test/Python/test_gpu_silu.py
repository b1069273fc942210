import pytest
from gpu_common import assert_close, randn, tile, torch

pytestmark = pytest.mark.usefixtures("gpu")


def exact_silu(x):
    x = x.double()
    return torch.where(x == -torch.inf, 0, x * x.sigmoid())


def rank_among_floats(x):
    bits = x.view(torch.int16).int()
    return torch.where(bits < 0, -(bits & 0x7FFF), bits)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_every_input_is_within_one_ulp(dtype):
    x = torch.arange(-(2**15), 2**15, device="cuda").short().view(dtype)
    found, exact = tile.silu(x), exact_silu(x)
    assert torch.equal(found.isnan(), x.isnan())
    assert found[x.isfinite()].isfinite().all()
    ulps = (rank_among_floats(found) - rank_among_floats(exact.to(dtype))).abs()
    wrong = (ulps > 1) & ((found - exact).abs() > 1e-30) & ~x.isnan()
    assert x[wrong].tolist() == []


def test_f32():
    extremes = torch.tensor([3e38, 65504, 1e-30, torch.inf, torch.nan], device="cuda")
    x = torch.cat([torch.linspace(-110, 110, 100_001, device="cuda"), extremes, -extremes])
    found = tile.silu(x).double()
    torch.testing.assert_close(found, exact_silu(x), rtol=1e-5, atol=1e-30, equal_nan=True)


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (1,), (999, 999), (2, 3, 4, 5, 8)], ids=str)
def test_shapes(shape):
    x = randn(*shape)
    assert_close(tile.silu(x), exact_silu(x))


def test_views():
    x = randn(67, 130)
    for view in (x.T, x[:, 1:], x[::2, ::3], x.flatten()[1:], x[:1].expand(5, -1)):
        assert_close(tile.silu(view), exact_silu(view))


@pytest.mark.parametrize("shape", [(0, 16), (14,), (301, 14), (4, 75, 1536)], ids=str)
def test_silu_and_mul_rounds_once(shape):
    x = randn(*shape)
    gate, up = x.chunk(2, -1)
    half_ulp = 2**-8
    found = tile.silu_and_mul(x).double()
    torch.testing.assert_close(found, exact_silu(gate) * up, rtol=1.01 * half_ulp, atol=1e-30)
