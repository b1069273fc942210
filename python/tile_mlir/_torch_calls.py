"""Hands PyTorch's tensors, allocator and streams to the runtime."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C import (
    _are_functorch_transforms_active,
    _is_torch_function_mode_enabled,
    _is_tracing,
    _len_torch_dispatch_stack,
    is_grad_enabled,
)
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling

from ._compiler import kernel_cache
from ._ir import Function
from ._native import Error, Module, ModuleFamily, TorchCaller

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
FLOATS = ("f16", "bf16", "f32")
FP8 = ("f8E4M3FN", "f8E5M2", "f8E4M3FNUZ", "f8E5M2FNUZ")
INDICES = ("i32", "i64")
_PLAIN_TENSORS = (Tensor, torch.nn.Parameter)
_CAST_TYPES = tuple(DTYPES[name] for name in FLOATS)

if not hasattr(Tensor, "__dlpack_c_exchange_api__"):
    raise ImportError(f"tile_mlir needs PyTorch 2.11 or later, found {torch.__version__}")

# These are what Inductor's generated code calls, at a third of the cost of their public forms. A
# build for the CPU lacks the first two, and no call gets as far as them there.
caller = TorchCaller(
    Tensor.__dlpack_c_exchange_api__,
    DTYPES,
    getattr(torch._C, "_cuda_getDevice", int),
    getattr(torch._C, "_cuda_getCurrentRawStream", int),
    torch._C._dynamo.guards._empty_strided_cuda,
)


def family(program: Callable[..., Function]) -> ModuleFamily:
    """The modules of `program(*options, *tensors)`. Each compiles on its first call."""

    def declare(options: tuple[object, ...], *tensors: Tensor | None) -> Module:
        function = program(*options, *tensors)
        names = [argument.name.removeprefix("%") for argument in function.arguments]
        types = (
            [value.type for value in values] for values in (function.arguments, function.results)
        )
        return kernel_cache().declare(str(function), function.name, names, *types)

    return ModuleFamily(declare)


def element(op: str, argument: str, dtype: torch.dtype, allowed: Sequence[str] = FLOATS) -> str:
    """MLIR's name for the type of an argument, if it is allowed."""
    for name in allowed:
        if DTYPES[name] == dtype:
            return name
    expected = " or ".join(str(DTYPES[name]) for name in allowed)
    raise Error(f"{op}: argument '{argument}': expected {expected}, found {dtype}")


def require_rank(op: str, argument: str, tensor: Tensor, *ranks: int) -> None:
    if tensor.ndim not in ranks:
        expected, found = " or ".join(map(str, ranks)), f"found the shape {list(tensor.shape)}"
        raise Error(f"{op}: argument '{argument}': expected {expected} dimensions, {found}")


def is_transposed(tensor: Tensor) -> bool:
    """Whether it is stored column-major. Autograd copies a gradient that is stored otherwise."""
    return bool(tensor.stride(-2) == 1 and tensor.stride(-1) != 1)


def autocast(*tensors: Tensor) -> list[Tensor]:
    """Casts the operands of a product as autocast does those of `torch.mm`."""
    dtype = torch.get_autocast_dtype("cuda")
    return [t.to(dtype) if t.dtype in _CAST_TYPES and t.is_cuda else t for t in tensors]


def is_plain_eager(*tensors: Any) -> bool:
    """Whether nothing traces, transforms or differentiates this call.

    Then PyTorch's dispatcher, which takes longer than the launch, has nothing to add.
    """
    if (
        is_dynamo_compiling()
        or _len_torch_dispatch_stack()
        or _is_torch_function_mode_enabled()
        or _are_functorch_transforms_active()
        or _is_tracing()
        or forward_ad._current_level >= 0
    ):
        return False
    for tensor in tensors:
        if tensor is not None and (
            type(tensor) not in _PLAIN_TENSORS
            or tensor.is_neg()
            or (tensor.requires_grad and is_grad_enabled())
        ):
            return False
    # The runtime holds the other tensors to the device of the first.
    return not tensors[0].is_meta


def call_without_gradient(module: Module, entry: int, tensors: Sequence[Tensor]) -> Any:
    """Calls a user's program, which autograd knows nothing of."""
    if is_grad_enabled() and any(tensor.requires_grad for tensor in tensors):
        raise Error("a compiled module has no gradient; call it under torch.no_grad()")
    return caller.call(module, entry, *tensors)
