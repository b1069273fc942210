"""SiLU on PyTorch's tensors."""

import math
from typing import Any

import torch
from torch import Tensor

from . import _programs, _torch_calls
from ._ir import Function
from ._native import Error, ModuleFamily
from ._torch_calls import element, family, is_plain_eager

_MAX_DIMENSION = 2**31 - 1


def silu(x: Tensor) -> Tensor:
    """`x / (1 + exp(-x))`, computed in f32 and rounded once. The result is contiguous."""
    return _silu(x) if is_plain_eager(x) else _silu_op(x)


def silu_and_mul(x: Tensor) -> Tensor:
    """`silu(gate) * up`, of the halves of the last dimension, computed in f32 and rounded once."""
    return _silu_and_mul(x) if is_plain_eager(x) else _silu_and_mul_op(x)


@family
def _silu_modules(x: Tensor) -> Function:
    return _programs.silu(element("silu", "x", x.dtype), x.ndim)


def _elementwise(modules: ModuleFamily, *tensors: Tensor) -> Tensor:
    # One kernel serves contiguous tensors of every rank.
    x = tensors[0]
    if x.ndim != 1 and x.numel() <= _MAX_DIMENSION and all(t.is_contiguous() for t in tensors):
        return _elementwise(modules, *(t.view(-1) for t in tensors)).view(x.shape)
    return _torch_calls.caller.dispatch(modules, (), tensors)


def _silu(x: Tensor) -> Tensor:
    return _elementwise(_silu_modules, x)


@family
def _silu_and_mul_modules(x: Tensor) -> Function:
    return _programs.silu_and_mul(element("silu_and_mul", "x", x.dtype), _halved_shape(x)[-1])


def _halved_shape(x: Tensor) -> tuple[int, ...]:
    if x.ndim == 0 or x.shape[-1] % 2:
        found = f"found the shape {list(x.shape)}"
        raise Error(f"silu_and_mul: argument 'x': expected an even last dimension, {found}")
    return (*x.shape[:-1], x.shape[-1] // 2)


def _as_matrix(x: Tensor) -> Tensor:
    return x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


def _silu_and_mul(x: Tensor) -> Tensor:
    if x.ndim == 2:
        return _torch_calls.caller.dispatch(_silu_and_mul_modules, (), (x,))
    shape = _halved_shape(x)
    return _silu_and_mul(_as_matrix(x)).view(shape)


_silu_op = torch.library.custom_op("tile_mlir::silu", _silu, mutates_args=())
_silu_and_mul_op = torch.library.custom_op(
    "tile_mlir::silu_and_mul", _silu_and_mul, mutates_args=()
)


@_silu_op.register_fake
def _(x: Tensor) -> Tensor:
    return x.new_empty(x.shape)


@_silu_and_mul_op.register_fake
def _(x: Tensor) -> Tensor:
    return x.new_empty(_halved_shape(x))


@family
def _silu_backward_modules(grad: Tensor, x: Tensor) -> Function:
    return _programs.silu_backward(element("silu", "x", x.dtype), x.ndim)


@family
def _silu_and_mul_backward_modules(grad: Tensor, x: Tensor) -> Function:
    return _programs.silu_and_mul_backward(element("silu_and_mul", "x", x.dtype), grad.shape[1])


@torch.library.custom_op("tile_mlir::silu_backward", mutates_args=())
def _silu_backward(grad: Tensor, x: Tensor) -> Tensor:
    return _elementwise(_silu_backward_modules, grad, x)


@torch.library.custom_op("tile_mlir::silu_and_mul_backward", mutates_args=())
def _silu_and_mul_backward(grad: Tensor, x: Tensor) -> Tensor:
    matrices = _as_matrix(grad), _as_matrix(x)
    return _torch_calls.caller.dispatch(_silu_and_mul_backward_modules, (), matrices).view(x.shape)


def _register_gradient(op: Any, backward: Any) -> None:
    backward.register_fake(lambda grad, x: x.new_empty(x.shape))
    op.register_autograd(
        lambda ctx, grad: backward(grad, *ctx.saved_tensors),
        setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
    )


_register_gradient(_silu_op, _silu_backward)
_register_gradient(_silu_and_mul_op, _silu_and_mul_backward)
