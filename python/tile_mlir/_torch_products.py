"""Grouped products on PyTorch's tensors."""

from typing import Any

import torch
from torch import Tensor, is_autocast_enabled

from . import _programs, _torch_calls
from ._ir import Function
from ._native import Error
from ._torch_calls import (
    FP8,
    INDICES,
    autocast,
    element,
    family,
    is_plain_eager,
    is_transposed,
    require_rank,
)


def grouped_mm(
    a: Tensor,
    b: Tensor,
    *,
    offs: Tensor | None = None,
    bias: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
) -> Tensor:
    """A product for each group, as `torch.nn.functional.grouped_mm`. `offs` holds the groups' ends.

    | `a`       | `b`       | `offs` divides | Result    | `bias` broadcasts to |
    | [M, K]    | [G, K, N] | M              | [M, N]    | [G, N]               |
    | [M, K]    | [K, N]    | K              | [G, M, N] | [G, N]               |
    | [G, M, K] | [K, N]    | N              | [M, N]    | [G, M]               |
    | [G, M, K] | [G, K, N] | is None        | [G, M, N] | [G, N]               |

    Results past the last end are zero. Operands may have any strides and alignment. Sums are kept
    in f32 and rounded once to `out_dtype`, which defaults to the type of `a`.
    """
    if is_autocast_enabled():
        a, b = autocast(a, b)
    if bias is not None:
        shape = _result_shape(a, b, offs)
        weights = b.shape[::2] if a.ndim == 2 else a.shape[:2]
        bias = _broadcast(bias, shape[::2] if len(shape) == 3 else weights)
    if is_plain_eager(a, b, offs, bias):
        return _run_grouped_mm(a, b, offs, bias, out_dtype)
    return _grouped_mm_op(a, b, offs, bias, out_dtype)


def _broadcast(bias: Tensor, shape: tuple[int, ...]) -> Tensor:
    """A bias that does not broadcast stays as it is, for the runtime to refuse by name."""
    sizes = zip(reversed(bias.shape), reversed(shape), strict=False)
    if bias.shape != shape and bias.ndim <= 2 and all(size in (1, full) for size, full in sizes):
        return bias.expand(shape)
    return bias


def _result_shape(a: Tensor, b: Tensor, offs: Tensor | None) -> tuple[int, ...]:
    for name, operand in (("a", a), ("b", b)):
        require_rank("grouped_mm", name, operand, 2, 3)
    if (offs is None) != (a.ndim == b.ndim == 3):
        expected = "a tensor, since an operand is 2-D" if offs is None else "None, for 3-D operands"
        raise Error(f"grouped_mm: argument 'offs': expected {expected}")
    if offs is not None:
        require_rank("grouped_mm", "offs", offs, 1)
    matrix = (a.shape[-2], b.shape[-1])
    return matrix if a.ndim != b.ndim else ((a if offs is None else offs).shape[0], *matrix)


@family
def _grouped_mm(
    out_dtype: torch.dtype | None,
    transposes: bool,
    a: Tensor,
    b: Tensor,
    offs: Tensor | None,
    bias: Tensor | None,
) -> Function:
    shape = _result_shape(a, b, offs)
    types = _programs.Elements(
        element("grouped_mm", "b" if transposes else "a", a.dtype),
        None if offs is None else element("grouped_mm", "offs", offs.dtype, INDICES),
        None if bias is None else element("grouped_mm", "bias", bias.dtype),
        element("grouped_mm", "out_dtype", out_dtype or a.dtype),
    )
    if len(shape) == 3:
        return _programs.matrices(types, shape)
    return _programs.ragged_rows(types, tuple(b.shape), transposes)


def _run_grouped_mm(
    a: Tensor, b: Tensor, offs: Tensor | None, bias: Tensor | None, out_dtype: torch.dtype | None
) -> Tensor:
    if b.ndim == 2 and a.ndim == 3:
        return _torch_calls.caller.dispatch(
            _grouped_mm, (out_dtype, True), (b.mT, a.mT, offs, bias)
        )
    return _torch_calls.caller.dispatch(_grouped_mm, (out_dtype, False), (a, b, offs, bias))


_grouped_mm_op = torch.library.custom_op("tile_mlir::grouped_mm", _run_grouped_mm, mutates_args=())


@_grouped_mm_op.register_fake
def _(
    a: Tensor, b: Tensor, offs: Tensor | None, bias: Tensor | None, out_dtype: torch.dtype | None
) -> Tensor:
    return a.new_empty(_result_shape(a, b, offs), dtype=out_dtype)


def _save_operands(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    a, b, offs, bias, _ = inputs
    wants_a, wants_b = ctx.needs_input_grad[:2]
    ctx.save_for_backward(a if wants_b else None, b if wants_a else None, offs)
    ctx.dtype, ctx.bias_dtype = a.dtype, None if bias is None else bias.dtype
    ctx.has_ragged_columns = a.ndim > b.ndim
    ctx.transposed = (is_transposed(a), is_transposed(b))


def _grouped_mm_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    """In every form, each gradient is another form's product."""
    a, b, offs = ctx.saved_tensors
    wants_a, wants_b, _, wants_bias, _ = ctx.needs_input_grad

    def product(lhs: Tensor, rhs: Tensor, transposed: bool) -> Tensor:
        lhs, rhs = lhs.to(ctx.dtype), rhs.to(ctx.dtype)
        if transposed:
            return _grouped_mm_op(rhs.mT, lhs.mT, offs, None, None).mT
        return _grouped_mm_op(lhs, rhs, offs, None, None)

    d_a = product(grad, b.mT, ctx.transposed[0]) if wants_a else None
    d_b = product(a.mT, grad, ctx.transposed[1]) if wants_b else None
    d_bias = None
    if wants_bias:
        rows = grad.mT if ctx.has_ragged_columns else grad
        ones = rows.new_ones((*rows.shape[:-2], 1, rows.shape[-2]))
        ends = offs if rows.ndim == 2 else None
        d_bias = _grouped_mm_op(ones, rows, ends, None, ctx.bias_dtype).squeeze(1)
    return d_a, d_b, None, d_bias, None


_grouped_mm_op.register_autograd(_grouped_mm_backward, setup_context=_save_operands)


def scaled_grouped_mm(
    a: Tensor,
    b: Tensor,
    scale_a: Tensor,
    scale_b: Tensor,
    *,
    offs: Tensor,
    out_dtype: torch.dtype = torch.bfloat16,
) -> Tensor:
    """`grouped_mm` of an fp8 `a` [M, K] and `b` [G, K, N], times their f32 scales.

    Block scales are [M, K/128] and [G, K/128, N/128], rounded up. Otherwise `scale_a` is [] or [M],
    and `scale_b` is [], [G] or [G, N].
    """
    tensors = (a, b, offs, scale_a, scale_b)
    if is_plain_eager(*tensors):
        return _torch_calls.caller.dispatch(_scaled_grouped_mm, (out_dtype,), tensors)
    return _scaled_grouped_mm_op(*tensors, out_dtype)


@family
def _scaled_grouped_mm(
    out_dtype: torch.dtype, a: Tensor, b: Tensor, offs: Tensor, scale_a: Tensor, scale_b: Tensor
) -> Function:
    require_rank("scaled_grouped_mm", "b", b, 3)
    return _programs.scaled_grouped_mm(
        element("scaled_grouped_mm", "a", a.dtype, FP8),
        tuple(b.shape),
        element("scaled_grouped_mm", "offs", offs.dtype, INDICES),
        (scale_a.ndim, scale_b.ndim),
        element("scaled_grouped_mm", "out_dtype", out_dtype),
    )


@torch.library.custom_op("tile_mlir::scaled_grouped_mm", mutates_args=())
def _scaled_grouped_mm_op(
    a: Tensor, b: Tensor, offs: Tensor, scale_a: Tensor, scale_b: Tensor, out_dtype: torch.dtype
) -> Tensor:
    tensors = (a, b, offs, scale_a, scale_b)
    return _torch_calls.caller.dispatch(_scaled_grouped_mm, (out_dtype,), tensors)


@_scaled_grouped_mm_op.register_fake
def _(
    a: Tensor, b: Tensor, offs: Tensor, scale_a: Tensor, scale_b: Tensor, out_dtype: torch.dtype
) -> Tensor:
    return a.new_empty((a.shape[0], b.shape[-1]), dtype=out_dtype)
