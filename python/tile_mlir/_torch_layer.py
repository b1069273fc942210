"""An expert layer on PyTorch's tensors."""

from typing import Any

import torch
from torch import Tensor

from . import _torch_calls
from ._activations import ACTIVATIONS, clamped_swiglu
from ._ir import Function
from ._layer import Layer
from ._native import Error
from ._torch_calls import FP8, INDICES, element, family, is_plain_eager, require_rank

_GATES = ("concatenated", "interleaved", None)


def moe(
    x: Tensor,
    gate_up: Tensor,
    down: Tensor,
    ids: Tensor,
    weights: Tensor,
    *,
    gate_up_bias: Tensor | None = None,
    down_bias: Tensor | None = None,
    gate_up_scale: Tensor | None = None,
    down_scale: Tensor | None = None,
    gate: str | None = "concatenated",
    activation: str = "silu",
    alpha: float = 1.702,
    limit: float = 7.0,
) -> Tensor:
    """Sends each token through its experts, and sums their outputs by weight.

    `x` is [T, H], `gate_up` [E, 2I, H], `down` [E, H, I], and `ids` and `weights` are [T, k]. A
    slot whose id is outside [0, E) adds nothing. The biases are [E, 2I] and [E, H].

    `gate` says how `gate_up` holds its rows: "concatenated" with the gate first, "interleaved",
    or None for experts without a gate, whose `gate_up` is [E, I, H]. `activation` is "silu",
    "gelu", "gelu_tanh", "relu", "relu2", or gpt-oss's "clamped_swiglu", which `alpha` and `limit`
    belong to.

    fp8 weights come with an f32 scale for each 128 x 128 block: [E, 2I/128, H/128] and
    [E, H/128, I/128], rounded up. The input of each product is then quantised by blocks of 128.
    """
    tensors = (x, gate_up, down, ids, weights, gate_up_bias, down_bias, gate_up_scale, down_scale)
    if is_plain_eager(*tensors):
        return _torch_calls.caller.dispatch(_forward, (gate, activation, alpha, limit), *tensors)
    return _moe_op(*tensors, gate, activation, alpha, limit)


def _describe(
    gate: str | None,
    activation: str,
    alpha: float,
    limit: float,
    x: Tensor,
    gate_up: Tensor,
    down: Tensor,
    ids: Tensor,
    weights: Tensor,
    gate_up_bias: Tensor | None,
    down_bias: Tensor | None,
    gate_up_scale: Tensor | None,
    down_scale: Tensor | None,
) -> Layer:
    """`down` and `ids` give the sizes. The runtime holds the other arguments to them."""
    activations = {**ACTIVATIONS, "clamped_swiglu": clamped_swiglu(alpha, limit)}
    for name, value, choices in (
        ("gate", gate, _GATES),
        ("activation", activation, (*activations,)),
    ):
        if value not in choices:
            raise Error(f"moe: argument '{name}': expected one of {choices}, found {value!r}")
    if activation == "clamped_swiglu" and not gate:
        raise Error("moe: argument 'gate': expected a gate for 'clamped_swiglu', found None")
    is_fp8 = gate_up.dtype.itemsize == 1
    for name, scale in (("gate_up_scale", gate_up_scale), ("down_scale", down_scale)):
        if (scale is not None) != is_fp8:
            expected = "a tensor" if is_fp8 else "None"
            raise Error(f"moe: argument '{name}': expected {expected} with {gate_up.dtype} weights")
    require_rank("moe", "down", down, 3)
    require_rank("moe", "ids", ids, 2)
    experts, hidden, intermediate = down.shape
    return Layer(
        experts,
        ids.shape[1],
        hidden,
        intermediate,
        activations[activation],
        gate,
        element("moe", "x", x.dtype),
        element("moe", "ids", ids.dtype, INDICES),
        element("moe", "weights", weights.dtype),
        None if gate_up_bias is None else element("moe", "gate_up_bias", gate_up_bias.dtype),
        None if down_bias is None else element("moe", "down_bias", down_bias.dtype),
        element("moe", "gate_up", gate_up.dtype, FP8) if is_fp8 else None,
    )


@family
def _forward(*arguments: Any) -> Function:
    return _describe(*arguments).forward()


@torch.library.custom_op("tile_mlir::moe", mutates_args=())
def _moe_op(
    x: Tensor,
    gate_up: Tensor,
    down: Tensor,
    ids: Tensor,
    weights: Tensor,
    gate_up_bias: Tensor | None,
    down_bias: Tensor | None,
    gate_up_scale: Tensor | None,
    down_scale: Tensor | None,
    gate: str | None,
    activation: str,
    alpha: float,
    limit: float,
) -> Tensor:
    tensors = (x, gate_up, down, ids, weights, gate_up_bias, down_bias, gate_up_scale, down_scale)
    return _torch_calls.caller.dispatch(_forward, (gate, activation, alpha, limit), *tensors)


@_moe_op.register_fake
def _(x: Tensor, *_: object) -> Tensor:
    return x.new_empty(x.shape)
