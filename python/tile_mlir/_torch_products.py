"""Grouped products on PyTorch's tensors."""

import torch
from torch import Tensor

from . import _programs, _torch_calls
from ._ir import Function
from ._native import Error
from ._torch_calls import FP8, INDICES, element, family, is_plain_eager, require_rank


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
    if bias is not None:
        bias = _broadcast(bias, b.shape[::2])
    if is_plain_eager(a, b, offs, bias):
        return _torch_calls.caller.dispatch(_grouped_mm, (out_dtype,), a, b, offs, bias)
    return _grouped_mm_op(a, b, offs, bias, out_dtype)


def _broadcast(bias: Tensor, shape: tuple[int, ...]) -> Tensor:
    """A bias that does not broadcast stays as it is, for the runtime to refuse by name."""
    sizes = zip(reversed(bias.shape), reversed(shape), strict=False)
    if bias.shape != shape and bias.ndim <= 2 and all(size in (1, full) for size, full in sizes):
        return bias.expand(shape)
    return bias


def _check_ranks(a: Tensor, b: Tensor) -> None:
    ranks = (a.ndim, b.ndim)
    if ranks == (2, 3):
        return
    found = f"found a {a.ndim}-D 'a' and a {b.ndim}-D 'b'"
    kind = NotImplementedError if set(ranks) <= {2, 3} else Error
    raise kind(f"grouped_mm: expected a 2-D 'a' and a 3-D 'b', {found}")


@family
def _grouped_mm(
    out_dtype: torch.dtype | None, a: Tensor, b: Tensor, offs: Tensor, bias: Tensor | None
) -> Function:
    _check_ranks(a, b)
    return _programs.grouped_mm(
        element("grouped_mm", "a", a.dtype),
        tuple(b.shape),
        element("grouped_mm", "offs", offs.dtype, INDICES),
        None if bias is None else element("grouped_mm", "bias", bias.dtype),
        element("grouped_mm", "out_dtype", out_dtype or a.dtype),
    )


@torch.library.custom_op("tile_mlir::grouped_mm", mutates_args=())
def _grouped_mm_op(
    a: Tensor, b: Tensor, offs: Tensor, bias: Tensor | None, out_dtype: torch.dtype | None
) -> Tensor:
    return _torch_calls.caller.dispatch(_grouped_mm, (out_dtype,), a, b, offs, bias)


@_grouped_mm_op.register_fake
def _(
    a: Tensor, b: Tensor, offs: Tensor, bias: Tensor | None, out_dtype: torch.dtype | None
) -> Tensor:
    _check_ranks(a, b)
    return a.new_empty((a.shape[0], b.shape[2]), dtype=out_dtype)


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
        return _torch_calls.caller.dispatch(_scaled_grouped_mm, (out_dtype,), *tensors)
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
    return _torch_calls.caller.dispatch(_scaled_grouped_mm, (out_dtype,), *tensors)


@_scaled_grouped_mm_op.register_fake
def _(
    a: Tensor, b: Tensor, offs: Tensor, scale_a: Tensor, scale_b: Tensor, out_dtype: torch.dtype
) -> Tensor:
    return a.new_empty((a.shape[0], b.shape[-1]), dtype=out_dtype)
