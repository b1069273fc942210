"""Importing this module lets Transformers' models take `experts_implementation="tile"`."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import activations
from transformers.integrations.moe import ALL_EXPERTS_FUNCTIONS, _default_apply_gate
from transformers.models.gpt_oss.modeling_gpt_oss import GptOssExperts

from .torch import grouped_mm, moe

# By exact class, since a subclass may compute anything.
_ACTIVATIONS = {
    nn.SiLU: "silu",
    nn.ReLU: "relu",
    activations.SiLUActivation: "silu",
    activations.GELUActivation: "gelu",
    activations.GELUTanh: "gelu_tanh",
    activations.NewGELUActivation: "gelu_tanh",
    activations.ReLUSquaredActivation: "relu2",
}


def _fused_options(experts: nn.Module) -> dict[str, Any] | None:
    """The keywords of `moe` that compute what the module does, if there are any."""
    if experts.has_gate:
        # The method, not `is_concatenated`, is what the module computes.
        method = getattr(experts._apply_gate, "__func__", None)
        if method is GptOssExperts._apply_gate:
            return {
                "gate": "interleaved",
                "activation": "clamped_swiglu",
                "alpha": experts.alpha,
                "limit": experts.limit,
            }
        if method is not _default_apply_gate or not experts.is_concatenated:
            return None
    activation = _ACTIVATIONS.get(type(experts.act_fn))
    if activation is None:
        return None
    return {"gate": "concatenated" if experts.has_gate else None, "activation": activation}


def _projection(experts: nn.Module, name: str) -> tuple[Tensor, Tensor | None]:
    """The weights as [E, out, in], and the bias."""
    weights = getattr(experts, name)
    bias = getattr(experts, f"{name}_bias") if experts.has_bias else None
    return weights.mT if experts.is_transposed else weights, bias


def experts_forward(
    self: nn.Module, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor
) -> Tensor:
    """The experts of one layer. An activation that `moe` lacks is left to the module."""
    up, up_bias = _projection(self, "gate_up_proj" if self.has_gate else "up_proj")
    down, down_bias = _projection(self, "down_proj")
    x = hidden_states.to(up.dtype)
    options = _fused_options(self)
    if options is not None:
        options.update(gate_up_bias=up_bias, down_bias=down_bias)
        out = moe(x, up, down, top_k_index, top_k_weights, **options)
        return out.to(hidden_states.dtype)

    tokens, top_k = top_k_index.shape
    skipped = (top_k_index < 0) | (top_k_index >= len(up))
    ids, order = top_k_index.masked_fill(skipped, len(up)).flatten().sort(stable=True)
    ends = torch.searchsorted(ids, torch.arange(len(up), device=ids.device), right=True)
    first = grouped_mm(x[order // top_k], up.mT, offs=ends, bias=up_bias)
    active = self._apply_gate(first) if self.has_gate else self.act_fn(first)
    second = grouped_mm(active.to(first.dtype), down.mT, offs=ends, bias=down_bias)
    by_slot = second[order.argsort()].view(tokens, top_k, down.shape[1])
    weights = top_k_weights.masked_fill(skipped, 0).float()
    return (by_slot * weights[..., None]).sum(1).to(hidden_states.dtype)


ALL_EXPERTS_FUNCTIONS.register("tile", experts_forward)
