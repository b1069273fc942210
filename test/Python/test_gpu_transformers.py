"""Small models of Transformers, against their own eager experts."""

import pytest
from gpu_common import torch

transformers = pytest.importorskip("transformers")
hook = pytest.importorskip("tile_mlir.transformers")
pytestmark = pytest.mark.usefixtures("gpu")

COMMON = {
    "vocab_size": 128,
    "hidden_size": 128,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "num_experts_per_tok": 2,
    "initializer_range": 0.1,
    "pad_token_id": 0,
    "eos_token_id": 1,
}
MODELS = {
    "mixtral": {"num_local_experts": 4, "intermediate_size": 192},
    "qwen3_moe": {"num_experts": 16, "moe_intermediate_size": 64},
    "olmoe": {"num_experts": 8, "intermediate_size": 64},
    "gpt_oss": {"num_local_experts": 4, "intermediate_size": 96, "head_dim": 64},
}


def build(name, dtype=torch.bfloat16, **changes):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(name, **COMMON, **MODELS[name], **changes)
    model = transformers.AutoModelForCausalLM.from_config(config, experts_implementation="tile")
    for key, parameter in model.named_parameters():
        if key.endswith("proj_bias"):
            torch.nn.init.normal_(parameter)
    return model.to("cuda", dtype), torch.randint(2, 128, (2, 24), device="cuda")


@pytest.mark.parametrize(
    ("name", "changes"),
    [*((name, {}) for name in MODELS), ("mixtral", {"hidden_act": "mish"})],
    ids=[*MODELS, "unknown_activation"],
)
def test_logits(name, changes):
    model, tokens = build(name, **changes)
    assert (hook._fused_options(model.model.layers[0].mlp.experts) is None) == bool(changes)
    with torch.no_grad():
        found = model(tokens).logits.float()
        model.set_experts_implementation("eager")
        expected = model(tokens).logits.float()
    assert (found - expected).norm() < 0.015 * expected.norm()


def test_training_follows_the_eager_loss_curve():
    curves = []
    for implementation in ("tile", "eager"):
        model, tokens = build("qwen3_moe", torch.float32)
        model.set_experts_implementation(implementation)
        optimizer = torch.optim.AdamW(model.parameters(), lr=5e-4)
        curves.append([])
        for _ in range(50):
            with torch.autocast("cuda", torch.bfloat16):
                loss = model(tokens, labels=tokens).loss
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            curves[-1].append(loss.item())
    found, expected = torch.tensor(curves)
    assert expected[-1] < 0.2 * expected[0]
    torch.testing.assert_close(found, expected, rtol=0.03, atol=0.01)
