import pytest
import tile_mlir
from common import DEMO
from gpu_common import assert_close, check_product, operands, randn, reference, tile, torch

pytestmark = pytest.mark.usefixtures("gpu")


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32], ids=str)
@pytest.mark.parametrize("k_contiguous", [True, False])
def test_types_and_layouts(dtype, k_contiguous):
    a, b, offs = operands([63, 77, 0, 1, 300], 512, 384, dtype)
    check_product(a, b if k_contiguous else b.contiguous(), offs)


@pytest.mark.parametrize(
    "sizes",
    [[64, 128, 0], [0, 5, 0], [0, 0, 0], [1, 1, 1], [63, 77, 129], [3000, 1, 5000]],
    ids=str,
)
def test_group_sizes(sizes):
    check_product(*operands(sizes, 256, 512))


@pytest.mark.parametrize(
    ("k", "n"), [(0, 64), (64, 0), (1, 1), (16, 64), (20, 64), (28, 7), (1025, 130), (4100, 4100)]
)
def test_odd_sizes(k, n):
    check_product(*operands([70, 0, 131], k, n))


@pytest.mark.parametrize("experts", [1025, 2048])
def test_many_experts(experts):
    check_product(*operands([group * 7 % 5 for group in range(experts)], 64, 64))


def test_rows_past_the_last_end_are_zero():
    a, b, offs = operands([16, 24, 0], 256, 512, spare_rows=324)
    a[40:] = torch.nan
    assert not check_product(a, b, offs)[40:].any()


def test_nan_stays_in_its_group():
    a, b, offs = operands([63, 77, 5], 256, 512)
    a[63:140] = b[1] = torch.nan
    found = check_product(a, b, offs)
    assert found[:63].isfinite().all() and found[140:].isfinite().all()


def offset(tensor):
    storage = tensor.new_full((tensor.numel() + 1,), torch.nan)
    return storage[1:].view(tensor.shape).copy_(tensor)


def widened(tensor, extra):
    return torch.nn.functional.pad(tensor, (0, extra), value=torch.nan)[..., :-extra]


VIEWS = {
    "offset": offset,
    "padded": lambda tensor: widened(tensor.contiguous(), 8),
    "odd_pitch": lambda tensor: widened(tensor.contiguous(), 1),
    "transposed": lambda tensor: tensor.mT.contiguous().mT,
    "every_other": lambda tensor: tensor.repeat_interleave(2, -1)[..., ::2],
    "broadcast": lambda tensor: tensor[:1].expand(tensor.shape),
}


@pytest.mark.parametrize("view", VIEWS)
def test_operands_in_place(view):
    a, b, offs = operands([70, 0, 130], 128, 192)
    check_product(VIEWS[view](a), b, offs)
    check_product(a, VIEWS[view](b), offs)


def test_gate_and_up_as_views_of_one_tensor():
    a, b, offs = operands([70, 130], 128, 256)
    for half in (*b.chunk(2, -1), b[..., 1::2]):
        check_product(a, half, offs)


@pytest.mark.parametrize("shape", [(3, 192), (192,)], ids=str)
def test_bias_and_out_dtype(shape):
    a, b, offs = operands([70, 0, 130], 128, 192, spare_rows=9)
    check_product(a, b, offs.long(), randn(*shape), torch.float32)


def test_offsets_past_32_bits():
    rows, k = 640_000, 7168
    if torch.cuda.mem_get_info()[0] < 24 << 30:
        pytest.skip("needs 24 GiB")
    a, b, offs = operands([rows - 300, 300], k, k)
    found = tile.grouped_mm(a, b, offs=offs)
    for row in (0, 2**31 // k - 100, 2**32 // k - 100, rows - 400):
        window = slice(row, row + 400)
        assert_close(found[window], reference(a[window], b, (offs - row).clamp(0, 400)))


def test_no_drift():
    a, b, offs = operands([1, 0, 2, 900], 4096, 1024)
    first = tile.grouped_mm(a, b, offs=offs)
    assert all(torch.equal(first, tile.grouped_mm(a, b, offs=offs)) for _ in range(20))


@pytest.mark.parametrize("target", [None, "sm_80"])
def test_compiled_module(target):
    if target and torch.version.hip:
        pytest.skip("needs an NVIDIA GPU")
    a, b, offs = operands([70, 0, 1, 129], 256, 128)
    expected = torch.nn.functional.silu(reference(a, b, offs))
    module = tile_mlir.compile(DEMO, target)
    assert_close(module(a, b.mT, offs), expected)

    class Foreign:
        def __init__(self, tensor):
            self.__dlpack__ = tensor.__dlpack__

    assert_close(torch.from_dlpack(module(*map(Foreign, (a, b.mT, offs)))), expected)
