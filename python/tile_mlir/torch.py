"""Ready-made ops for PyTorch. They run on the tensors' GPU and its current stream.

They work under `torch.compile` and in CUDA graphs. They have no gradients, so a backward pass
through one raises.
"""

import functools
import math
from typing import cast

import torch
from torch import Tensor
from torch.autograd import forward_ad

from . import _programs, _torch_calls
from ._native import Error, Module

__all__ = ["grouped_mm", "silu", "silu_and_mul"]

_FLOATS = {torch.float16: "f16", torch.bfloat16: "bf16", torch.float32: "f32"}
_ENDS = {torch.int32: "i32", torch.int64: "i64"}
_PLAIN_TENSORS = (Tensor, torch.nn.Parameter)
_MAX_DIMENSION = 2**31 - 1


def grouped_mm(
    a: Tensor,
    b: Tensor,
    *,
    offs: Tensor | None = None,
    bias: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
) -> Tensor:
    """Rows `offs[g-1]:offs[g]` of `a` times `b[g]`, plus `bias[g]`. Later rows are zero.

    `a` is [M, K], `b` is [G, K, N], `offs` is [G], and `bias` broadcasts to [G, N]. Operands may
    have any strides and alignment. Sums are kept in f32 and rounded once to `out_dtype`, which
    defaults to the type of `a`.
    """
    if offs is None:
        raise NotImplementedError("grouped_mm needs 'offs', with a 2-D 'a' and a 3-D 'b'")
    if _is_plain_eager((a, b, offs) if bias is None else (a, b, offs, bias)):
        return _grouped_mm(a, b, offs, bias, out_dtype)
    return cast(Tensor, _grouped_mm_op(a, b, offs, bias, out_dtype))


def silu(x: Tensor) -> Tensor:
    """`x / (1 + exp(-x))`, computed in f32 and rounded once. The result is contiguous."""
    return _silu(x) if _is_plain_eager((x,)) else cast(Tensor, _silu_op(x))


def silu_and_mul(x: Tensor) -> Tensor:
    """`silu(gate) * up`, of the halves of the last dimension, computed in f32 and rounded once."""
    return _silu_and_mul(x) if _is_plain_eager((x,)) else cast(Tensor, _silu_and_mul_op(x))


def _is_plain_eager(tensors: tuple[Tensor, ...]) -> bool:
    """Whether nothing traces, transforms or differentiates this call.

    Then PyTorch's dispatcher, which takes longer than the launch, has nothing to add.
    """
    if (
        torch.compiler.is_compiling()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._is_torch_function_mode_enabled()
        or torch._C._are_functorch_transforms_active()
        or torch._C._is_tracing()
        or forward_ad._current_level >= 0
    ):
        return False
    for tensor in tensors:
        if type(tensor) not in _PLAIN_TENSORS or tensor.is_neg():
            return False
        if tensor.requires_grad and torch.is_grad_enabled():
            return False
    return not tensors[0].is_meta


def _element(op: str, argument: str, dtype: torch.dtype, allowed: dict[torch.dtype, str]) -> str:
    if dtype not in allowed:
        expected = " or ".join(map(str, allowed))
        raise Error(f"{op}: argument '{argument}': expected {expected}, found {dtype}")
    return allowed[dtype]


def _check_grouped_ranks(a: Tensor, b: Tensor) -> None:
    ranks = (a.ndim, b.ndim)
    if ranks == (2, 3):
        return
    found = f"found a {a.ndim}-D 'a' and a {b.ndim}-D 'b'"
    kind = NotImplementedError if set(ranks) <= {2, 3} else Error
    raise kind(f"grouped_mm: expected a 2-D 'a' and a 3-D 'b', {found}")


@functools.cache
def _grouped_mm_module(
    dtype: torch.dtype,
    weights: tuple[int, ...],
    ends: torch.dtype,
    bias: torch.dtype | None,
    out: torch.dtype | None,
) -> Module:
    element = functools.partial(_element, "grouped_mm")
    return _programs.grouped_mm(
        element("a", dtype, _FLOATS),
        tuple(weights),
        element("offs", ends, _ENDS),
        element("bias", bias, _FLOATS) if bias else None,
        element("out_dtype", out or dtype, _FLOATS),
    ).declare()


def _grouped_mm(
    a: Tensor, b: Tensor, offs: Tensor, bias: Tensor | None, out_dtype: torch.dtype | None
) -> Tensor:
    _check_grouped_ranks(a, b)
    result: Tensor
    if bias is None:
        module = _grouped_mm_module(a.dtype, b.shape, offs.dtype, None, out_dtype)
        result = _torch_calls.call(module, 0, a, b, offs)
    else:
        module = _grouped_mm_module(a.dtype, b.shape, offs.dtype, bias.dtype, out_dtype)
        result = _torch_calls.call(module, 0, a, b, offs, _broadcast(bias, b.shape[::2]))
    return result


def _broadcast(bias: Tensor, shape: tuple[int, ...]) -> Tensor:
    """A bias that does not broadcast stays as it is, for the runtime to refuse by name."""
    sizes = zip(reversed(bias.shape), reversed(shape), strict=False)
    if bias.shape != shape and bias.ndim <= 2 and all(size in (1, full) for size, full in sizes):
        return bias.expand(shape)
    return bias


@functools.cache
def _silu_module(dtype: torch.dtype, rank: int) -> Module:
    return _programs.silu(_element("silu", "x", dtype, _FLOATS), rank).declare()


def _silu(x: Tensor) -> Tensor:
    # One kernel serves contiguous tensors of every rank.
    if x.ndim != 1 and x.is_contiguous() and x.numel() <= _MAX_DIMENSION:
        return _silu(x.view(-1)).view(x.shape)
    return cast(Tensor, _torch_calls.call(_silu_module(x.dtype, x.ndim), 0, x))


@functools.cache
def _silu_and_mul_module(dtype: torch.dtype, width: int) -> Module:
    return _programs.silu_and_mul(_element("silu_and_mul", "x", dtype, _FLOATS), width).declare()


def _halved_shape(x: Tensor) -> tuple[int, ...]:
    if x.ndim == 0 or x.shape[-1] % 2:
        found = f"found the shape {list(x.shape)}"
        raise Error(f"silu_and_mul: argument 'x': expected an even last dimension, {found}")
    return (*x.shape[:-1], x.shape[-1] // 2)


def _silu_and_mul(x: Tensor) -> Tensor:
    shape = _halved_shape(x)
    if x.ndim != 2:
        return _silu_and_mul(x.reshape(math.prod(shape[:-1]), x.shape[-1])).view(shape)
    return cast(Tensor, _torch_calls.call(_silu_and_mul_module(x.dtype, shape[-1]), 0, x))


_grouped_mm_op = torch.library.custom_op("tile_mlir::grouped_mm", _grouped_mm, mutates_args=())
_silu_op = torch.library.custom_op("tile_mlir::silu", _silu, mutates_args=())
_silu_and_mul_op = torch.library.custom_op(
    "tile_mlir::silu_and_mul", _silu_and_mul, mutates_args=()
)


@_grouped_mm_op.register_fake
def _(
    a: Tensor, b: Tensor, offs: Tensor, bias: Tensor | None, out_dtype: torch.dtype | None
) -> Tensor:
    _check_grouped_ranks(a, b)
    return a.new_empty((a.shape[0], b.shape[2]), dtype=out_dtype)


@_silu_op.register_fake
def _(x: Tensor) -> Tensor:
    return x.new_empty(x.shape)


@_silu_and_mul_op.register_fake
def _(x: Tensor) -> Tensor:
    return x.new_empty(_halved_shape(x))
