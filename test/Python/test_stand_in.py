"""Calls as far as the driver. A stand-in takes its place, and host arrays claim to be on a GPU."""

import ctypes
import math

import numpy as np
import pytest
import tile_mlir
from common import EXAMPLES

CUDA = 2
ODD_K = (EXAMPLES / "odd_k.mlir").read_text()
capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def move_to_gpu(dl_tensor, ordinal=0):
    (ctypes.c_int32 * 2).from_address(dl_tensor + 8)[:] = CUDA, ordinal


class OnGpu:
    def __init__(self, array, ordinal=0):
        self.array, self.ordinal = array, ordinal

    def __dlpack__(self):
        capsule = self.array.__dlpack__()
        move_to_gpu(capsule_pointer(capsule, b"dltensor"), self.ordinal)
        return capsule


X, W, ENDS = np.ones((64, 20), np.float16), np.ones((1, 20, 64), np.float16), np.ones(1, np.int32)


def test_call_loads_once_and_returns_a_gpu_tensor(driver_log):
    module = tile_mlir.compile(ODD_K)
    assert module.target == "sm_90a"
    assert module(*map(OnGpu, (X, W, ENDS))).__dlpack_device__() == (CUDA, 0)
    assert len(driver_log("load")) == 1
    module(*map(OnGpu, (X, W, ENDS)))
    assert [line.split()[0] for line in driver_log(("load", "launch"))] == ["launch"]


def test_older_targets_load_as_ptx_and_newer_ones_are_refused(driver_log):
    tile_mlir.compile(ODD_K, "sm_80")(*map(OnGpu, (X, W, ENDS)))
    assert driver_log("load") == ["load ptx"]
    with pytest.raises(tile_mlir.Error, match="A10 cannot run sm_90a; compile for sm_86"):
        tile_mlir.compile(ODD_K, "sm_90a")(*(OnGpu(array, 1) for array in (X, W, ENDS)))


def test_saved_module_holds_the_variants_of_earlier_calls(driver_log, tmp_path):
    arguments = list(map(OnGpu, (X.copy("F"), W, ENDS)))
    module = tile_mlir.compile(ODD_K)
    module.save(tmp_path / "before")
    module(*arguments)
    module.save(tmp_path / "after")
    with pytest.raises(tile_mlir.Error, match="argument 0: the code was compiled for"):
        tile_mlir.load(tmp_path / "before")(*arguments)
    tile_mlir.load(tmp_path / "after")(*arguments)
    assert len(driver_log("launch")) == 2


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (W, "a tensor on a GPU, found one on the CPU"),
        (OnGpu(W, 1), "a tensor on GPU 0, as the first is, found one on GPU 1"),
        (OnGpu(W[0]), "tensor<1x20x64xf16>, found tensor<20x64xf16>"),
        (OnGpu(W.astype(np.uint16)), "floats, signed integers or booleans"),
        (OnGpu(W[:, ::-1]), "no negative stride"),
    ],
)
def test_bad_arguments(driver_log, weights, message):
    with pytest.raises(tile_mlir.Error, match=f"odd_k: argument 1: expected {message}"):
        tile_mlir.compile(ODD_K)(OnGpu(X), weights, OnGpu(ENDS))
    assert driver_log("launch") == []


@pytest.fixture
def torch(driver_log, monkeypatch):
    """PyTorch, with an exchange interface that puts every tensor on a GPU, on stream 77."""
    torch = pytest.importorskip("torch")
    from tile_mlir import _native, _torch_calls

    name = b"dlpack_exchange_api"
    table = ctypes.c_void_p * 7
    api = table(*table.from_address(capsule_pointer(torch.Tensor.__dlpack_c_exchange_api__, name)))
    describer = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    original = describer(api[5])

    @describer
    def describe(tensor, out):
        status = original(tensor, out)
        move_to_gpu(out)
        return status

    api[5] = ctypes.cast(describe, ctypes.c_void_p)
    new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)
    capsule = new_capsule(("PyCapsule_New", ctypes.pythonapi))(api, name, None)

    def allocate(sizes, strides, dtype):
        """Aligned as by CUDA's allocator."""
        block = torch.empty(math.prod(sizes) + 256, dtype=dtype)
        return block.as_strided(sizes, strides, -block.data_ptr() % 256 // dtype.itemsize)

    caller = _native.TorchCaller(capsule, _torch_calls.DTYPES, lambda: 0, lambda _: 77, allocate)
    monkeypatch.setattr(_torch_calls, "caller", caller)
    yield torch


def test_torch_op_launches_once_on_the_current_stream(torch, driver_log):
    from tile_mlir.torch import grouped_mm

    a, b = torch.ones(5, 64).bfloat16(), torch.ones(2, 32, 64).bfloat16().mT
    offs = torch.tensor([2, 5], dtype=torch.int32)
    compiled = torch.compile(grouped_mm, fullgraph=True, backend="aot_eager")
    for function in (grouped_mm, compiled):
        out = function(a, b, offs=offs, out_dtype=torch.float32)
        assert (out.shape, out.dtype) == ((5, 32), torch.float32)
        (launch,) = driver_log("launch")
        assert " stream 77 " in launch
    assert grouped_mm(a[:0], b, offs=offs * 0).shape == (0, 32)
    assert driver_log("launch") == []


def test_weights_that_were_never_loaded_are_refused_by_name():
    torch = pytest.importorskip("torch")
    from tile_mlir.torch import grouped_mm

    a, b = torch.ones(4, 8), torch.ones(1, 8, 8, device="meta")
    with pytest.raises(tile_mlir.Error, match=r"argument 'b': expected .* GPU, found .* on meta"):
        grouped_mm(a, b, offs=torch.ones(1, dtype=torch.int32))


def test_a_batch_is_tuned_again_when_its_matrices_grow(torch, driver_log):
    from tile_mlir.torch import grouped_mm

    for rows in (4, 3, 2000, 3000):
        grouped_mm(torch.empty(4, rows, 64).half(), torch.empty(4, 64, 256).half())
    assert len(driver_log("load")) == 2


def test_a_handful_of_kernels_serve_every_row_count(torch, driver_log):
    from tile_mlir.torch import grouped_mm

    a, b = torch.empty(16384, 256).half(), torch.empty(8, 512, 256).half().mT
    for rows in [*range(1, 64), *range(64, 16385, 61)]:
        grouped_mm(a[:rows], b, offs=torch.zeros(8, dtype=torch.int32))
    assert 1 <= len(driver_log("load")) <= 8


def test_layer_gives_each_wanted_gradient_its_shape(torch, driver_log):
    from tile_mlir.torch import moe

    shapes = [(5, 64), (4, 96, 64), (4, 64, 48), (5, 2)]
    x, gate_up, down, weights = leaves = [torch.ones(s).half().requires_grad_() for s in shapes]
    ids = torch.zeros(5, 2, dtype=torch.int32)
    gradients = torch.autograd.grad(moe(x, gate_up, down, ids, weights), leaves, torch.ones_like(x))
    assert [gradient.shape for gradient in gradients] == shapes
    everything = len(driver_log("launch"))
    moe(x.detach(), gate_up.detach(), down, ids, weights.detach()).backward(torch.ones_like(x))
    assert down.grad.shape == down.shape
    assert len(driver_log("launch")) < everything
