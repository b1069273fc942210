"""Prefill and decode speed of Transformers' models, with each implementation of the experts.

The models have their real widths, few layers and random weights. `error` is the median over tokens
of the logits' relative distance from the eager implementation's.
"""

import argparse
import time
from collections.abc import Callable

import tile_mlir.transformers  # noqa: F401
import torch
import transformers

# Each configuration's defaults are those of a released model, but for these.
MODELS = {
    "mixtral": {},
    "qwen3_moe": {"head_dim": 128},
    "olmoe": {"intermediate_size": 1024},
    "gpt_oss": {"num_local_experts": 32},
}
IMPLEMENTATIONS = ["tile", "grouped_mm", "batched_mm"]


def seconds(run: Callable[[], object], repeats: int) -> float:
    run()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(repeats):
        run()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / repeats


def measure(name: str, layers: int, prompt: int) -> None:
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(name, num_hidden_layers=layers, **MODELS[name])
    with torch.device("cuda"):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
        tokens = torch.randint(config.vocab_size, (1, prompt))

    def logits() -> torch.Tensor:
        return model(tokens[:, :16]).logits[0].float()

    def prefill() -> object:
        return model(tokens, logits_to_keep=1)

    def decode() -> None:
        cache = None
        for position in range(32):
            cache = model(tokens[:, position, None], past_key_values=cache).past_key_values

    model.set_experts_implementation("eager")
    expected = logits()
    for implementation in IMPLEMENTATIONS:
        model.set_experts_implementation(implementation)
        error = ((logits() - expected).norm(dim=1) / expected.norm(dim=1)).median()
        # batched_mm copies an expert's weights for each slot, which a long prompt cannot afford.
        fits = implementation != "batched_mm"
        rates = (
            f"{prompt / seconds(prefill, 5):.0f}" if fits else "-",
            f"{32 / seconds(decode, 2):.0f}",
        )
        print(f"{name:12}{implementation:12}{rates[0]:>18}{rates[1]:>18}{error:10.1e}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--layers", type=int, default=2)
    parser.add_argument("--prompt", type=int, default=4096)
    args = parser.parse_args()
    print(f"{torch.cuda.get_device_name()}, {args.layers} layers, a prompt of {args.prompt}")
    print(f"{'model':12}{'experts':12}{'prefill tokens/s':>18}{'decode tokens/s':>18}{'error':>10}")
    with torch.no_grad():
        for name in args.models:
            measure(name, args.layers, args.prompt)


if __name__ == "__main__":
    main()
