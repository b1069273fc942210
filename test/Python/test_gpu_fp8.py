import pytest
import tile_mlir
from gpu_common import activate, layer_operands, operands, reference, tile, torch

pytestmark = pytest.mark.usefixtures("gpu")
E4M3 = torch.float8_e4m3fnuz if torch.version.hip else torch.float8_e4m3fn
E5M2 = torch.float8_e5m2fnuz if torch.version.hip else torch.float8_e5m2


def scales(*shape):
    return torch.rand(shape, device="cuda") + 0.5


def by_element(scale, shape, *dims):
    for dim in dims:
        scale = scale.repeat_interleave(128, dim).narrow(dim, 0, shape[dim])
    return scale.double()


def fp8_operands(sizes, k, n, dtype=E4M3):
    a, b, offs = operands(sizes, k, n, spare_rows=3)
    return a.to(dtype), (b * k**0.5).to(dtype), offs


def relative_error(found, expected):
    return float((found.double() - expected).norm() / expected.norm())


@pytest.mark.parametrize("dtype", [E4M3, E5M2], ids=["e4m3", "e5m2"])
@pytest.mark.parametrize(("k", "n"), [(512, 384), (2880, 200), (20, 7)])
@pytest.mark.parametrize("k_contiguous", [True, False])
def test_block_scales(dtype, k, n, k_contiguous):
    a, b, offs = fp8_operands([63, 0, 1, 200], k, n, dtype)
    b = b if k_contiguous else b.contiguous()
    scale_a, scale_b = scales(len(a), -(-k // 128)), scales(4, -(-n // 128), -(-k // 128)).mT
    found = tile.scaled_grouped_mm(a, b, scale_a, scale_b, offs=offs, out_dtype=torch.float32)
    a, b = (
        a.double() * by_element(scale_a, a.shape, 1),
        b.double() * by_element(scale_b, b.shape, 1, 2),
    )
    assert relative_error(found, reference(a, b, offs)) < 1e-3


@pytest.mark.parametrize(("shape_a", "shape_b"), [((), ()), ((), (2,)), ((73,), (2, 64))], ids=str)
def test_scales_in_the_epilogue(shape_a, shape_b):
    a, b, offs = fp8_operands([7, 63], 256, 64)
    scale_a, scale_b = scales(*shape_a), scales(*shape_b)
    found = tile.scaled_grouped_mm(a, b, scale_a, scale_b, offs=offs)
    by_column = scale_b.view(2, 1, -1) if shape_b else scale_b
    expected = reference(a.double() * scale_a[..., None], b.double() * by_column, offs)
    assert found.dtype == torch.bfloat16 and relative_error(found, expected) < 3e-3


def test_long_positive_sums_keep_their_precision():
    a, b, offs = operands([64], 16384, 128)
    a, b = a.abs().to(E4M3), (b.abs() * 128).to(E4M3)
    one = torch.ones((), device="cuda")
    for pair in ((one, one), (one.expand(64, 128), one.expand(1, 128, 1))):
        found = tile.scaled_grouped_mm(a, b, *pair, offs=offs, out_dtype=torch.float32)
        assert relative_error(found, reference(a, b, offs)) < 1e-3


def quantized(rows):
    """As `tile.quantize` rounds them."""
    blocks = []
    for block in rows.float().split(128, 1):
        scale = block.abs().amax(1, keepdim=True).clamp(min=1e-10) / torch.finfo(E4M3).max
        blocks.append((block * (1 / scale)).to(E4M3).double() * scale)
    return torch.cat(blocks, 1)


@pytest.mark.parametrize(
    ("tokens", "hidden", "inner"), [(1, 256, 128), (300, 256, 384), (33, 192, 160)]
)
def test_layer(tokens, hidden, inner):
    x, gate_up, down, ids, weights = layer_operands(tokens, hidden=hidden, inner=inner)
    stored = [(w * 16).to(E4M3) for w in (gate_up, down)]
    blocks = [scales(len(w), -(-w.shape[1] // 128), -(-w.shape[2] // 128)) / 16 for w in stored]
    found = tile.moe(x, *stored, ids, weights, gate_up_scale=blocks[0], down_scale=blocks[1])
    gate_up, down = (
        w.double() * by_element(s, w.shape, 1, 2) for w, s in zip(stored, blocks, strict=True)
    )
    expected = torch.zeros_like(x, dtype=torch.float64)
    for expert in range(len(down)):
        token, slot = torch.where(ids == expert)
        pre = quantized(x[token]) @ gate_up[expert].T
        y = quantized(activate(pre.bfloat16().double() if inner % 128 else pre)) @ down[expert].T
        expected.index_add_(0, token, y * weights[token, slot, None])
    # Tensor cores add fp8 products with few bits, which tips a few of the second roundings. Leaving
    # that rounding out would cost 2.7%.
    assert relative_error(found, expected) < 2e-2
    with pytest.raises(tile_mlir.Error, match="argument 'down_scale': expected a tensor"):
        tile.moe(x, *stored, ids, weights, gate_up_scale=blocks[0])
