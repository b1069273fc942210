"""Hands PyTorch's tensors, allocator and streams to the runtime."""

from collections.abc import Sequence
from typing import Any

import torch

from ._native import Error, Module, TorchCaller

DTYPES = {
    "i1": torch.bool,
    "i8": torch.int8,
    "i16": torch.int16,
    "i32": torch.int32,
    "i64": torch.int64,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
    "f8E4M3FN": torch.float8_e4m3fn,
    "f8E5M2": torch.float8_e5m2,
    "f8E4M3FNUZ": torch.float8_e4m3fnuz,
    "f8E5M2FNUZ": torch.float8_e5m2fnuz,
}

if not hasattr(torch.Tensor, "__dlpack_c_exchange_api__"):
    raise ImportError(f"tile_mlir needs PyTorch 2.11 or later, found {torch.__version__}")


def _current_stream(ordinal: int) -> int:
    # Unlike torch.cuda.current_stream, this builds no object. Builds for the CPU lack it.
    return int(torch._C._cuda_getCurrentRawStream(ordinal))


call = TorchCaller(torch.Tensor.__dlpack_c_exchange_api__, _current_stream, DTYPES).call


def call_without_gradient(module: Module, entry: int, tensors: Sequence[torch.Tensor]) -> Any:
    """Calls a user's program, which autograd knows nothing of."""
    if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors):
        raise Error("a compiled module has no gradient; call it under torch.no_grad()")
    return call(module, entry, *tensors)
