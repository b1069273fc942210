"""An expert layer on PyTorch's tensors."""

from itertools import compress, count
from typing import Any

import torch
from torch import Tensor, is_autocast_enabled

from . import _torch_calls
from ._activations import ACTIVATIONS, clamped_swiglu
from ._ir import Function
from ._layer import Layer, combine
from ._layer_backward import Step, backward, steps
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

_GATES = ("concatenated", "interleaved", None)
# From this size a second launch call is worth it, to free the hidden rows before the result exists.
_LARGE_INPUT_BYTES = 32 << 20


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
    if is_autocast_enabled():
        x, gate_up, down = autocast(x, gate_up, down)
    tensors = (x, gate_up, down, ids, weights, gate_up_bias, down_bias, gate_up_scale, down_scale)
    options = (gate, activation, alpha, limit)
    if is_plain_eager(*tensors):
        return _run_moe(options, tensors)
    trains = torch.is_grad_enabled() and any(t is not None and t.requires_grad for t in tensors)
    if trains and gate_up_scale is None and down_scale is None:
        return _moe_saving_op(*tensors[:-2], *options)[0]
    return _moe_op(*tensors, *options)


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
    gate_up_scale: Tensor | None = None,
    down_scale: Tensor | None = None,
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


@family
def _slot_outputs(*arguments: Any) -> Function:
    return _describe(*arguments).forward(combines=False)


@family
def _combine(outputs: Tensor, positions: Tensor, weights: Tensor) -> Function:
    types = element("moe", "x", outputs.dtype), element("moe", "weights", weights.dtype)
    return combine(types[0], outputs.shape[1], positions.shape[1], types[1])


def _run_moe(options: tuple[object, ...], tensors: tuple[Any, ...]) -> Tensor:
    dispatch = _torch_calls.caller.dispatch
    if tensors[0].nbytes < _LARGE_INPUT_BYTES:
        return dispatch(_forward, options, tensors)
    return dispatch(_combine, (), (*dispatch(_slot_outputs, options, tensors), tensors[4]))


@family
def _saving_forward(*arguments: Any) -> Function:
    return _describe(*arguments).forward(saves=True)


@family
def _backward(step: Step, transposed: tuple[bool, bool], *arguments: Any) -> Function:
    return backward(_describe(*arguments[: len(_OPTIONS) + len(_TENSORS)]), step, transposed)


# The schemas of the ops, whose functions take the same arguments as one tuple.
_NAMES = ["x", "gate_up", "down", "ids", "weights", "gate_up_bias", "down_bias"]
_TENSORS = [f"Tensor{'?' if name.endswith('bias') else ''} {name}" for name in _NAMES]
_SAVED = [f"Tensor {name}" for name in ("pre", "rows", "ends", "positions", "slots")]
_OPTIONS = ["str? gate", "str activation", "float alpha", "float limit"]


def _define(name: str, parameters: list[str], results: str) -> Any:
    schema = f"({', '.join(parameters + _OPTIONS)}) -> {results}"
    return torch.library.custom_op(f"tile_mlir::{name}", mutates_args=(), schema=schema)


def _split(arguments: tuple[Any, ...]) -> tuple[tuple[object, ...], tuple[Any, ...]]:
    """The options, and the tensors."""
    return arguments[-len(_OPTIONS) :], arguments[: -len(_OPTIONS)]


@_define("moe", [*_TENSORS, "Tensor? gate_up_scale", "Tensor? down_scale"], "Tensor")
def _moe_op(*arguments: Any) -> Tensor:
    return _run_moe(*_split(arguments))


@_moe_op.register_fake
def _(x: Tensor, *_: object) -> Tensor:
    return x.new_empty(x.shape)


@_define("moe_saving", _TENSORS, f"({', '.join(['Tensor out', *_SAVED])})")
def _moe_saving_op(*arguments: Any) -> Any:
    options, tensors = _split(arguments)
    return _torch_calls.caller.dispatch(_saving_forward, options, tensors)


@_moe_saving_op.register_fake
def _(x: Tensor, gate_up: Tensor, down: Tensor, ids: Tensor, *_: object) -> tuple[Tensor, ...]:
    slots = ids.numel()
    shapes = (slots, down.shape[0], ids.shape, slots)
    routing = [ids.new_empty(shape, dtype=torch.int32) for shape in shapes]
    return x.new_empty(x.shape), x.new_empty(slots, gate_up.shape[1]), *routing


@_define(
    "moe_backward",
    ["bool[] wanted", "bool[] transposed", *_TENSORS, *_SAVED, "Tensor grad"],
    "Tensor[]",
)
def _moe_backward_op(wanted: list[bool], transposed: list[bool], *arguments: Any) -> list[Tensor]:
    options, tensors = _split(arguments)
    names = list(compress(_NAMES, wanted))
    found: dict[str, Tensor] = {}
    for step in steps(names):
        if step.given == "weighted":
            found.pop("d_pre", None)
        given = [found[step.given]] if step.given else []
        key = (step, tuple(transposed), *options)
        results = _torch_calls.caller.dispatch(_backward, key, (*tensors, *given))
        found.update(
            zip(step.results, results if isinstance(results, tuple) else [results], strict=True)
        )
        del given, results
    return [found[name] for name in names]


@_moe_backward_op.register_fake
def _(wanted: list[bool], transposed: list[bool], *arguments: Any) -> list[Tensor]:
    x, gate_up, down, ids, weights, *biases = arguments[: len(_TENSORS)]
    matrices = [w.mT if flag else w for w, flag in zip((gate_up, down), transposed, strict=True)]
    likes = compress([x, *matrices, ids, weights, *biases], wanted)
    return [like.new_empty(like.shape) for like in likes]


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    ctx.mark_non_differentiable(*output[1:])
    # Otherwise autograd makes a tensor of zeros for the pre-activation's gradient.
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*inputs[: len(_TENSORS)], *output[1:])
    ctx.options = inputs[len(_TENSORS) :]


def _differentiate(ctx: Any, grad: Tensor | None, *_: None) -> tuple[Tensor | None, ...]:
    gradients: list[Tensor | None] = [None] * (len(_TENSORS) + len(_OPTIONS))
    if grad is not None:
        saved, wanted = ctx.saved_tensors, list(ctx.needs_input_grad[: len(_TENSORS)])
        transposed = [False, is_transposed(saved[1]), is_transposed(saved[2])] + [False] * 4
        found = _moe_backward_op(wanted, transposed[1:3], *saved, grad, *ctx.options)
        for index, gradient in zip(compress(count(), wanted), found, strict=True):
            gradients[index] = gradient.mT if transposed[index] else gradient
    return tuple(gradients)


_moe_saving_op.register_autograd(_differentiate, setup_context=_save)
