"""Shards an expert layer over ranks, and checks its output and gradients against one rank's.

    torchrun --nproc-per-node=2 examples/expert_parallel.py [--backend=gloo]

Each rank has its own tokens and its own experts. It gathers everyone's tokens, runs its experts on
them, and the ranks' partial outputs are summed. `moe` skips the ids of other ranks' experts.
"""

import argparse
import os

import torch
import torch.distributed as dist
from tile_mlir.torch import moe
from torch import Tensor
from torch.distributed.nn.functional import all_reduce

TOKENS, EXPERTS, TOP_K, HIDDEN, INTERMEDIATE = 96, 16, 4, 256, 128


def own_part(tensor: Tensor) -> Tensor:
    return tensor.chunk(dist.get_world_size())[dist.get_rank()]


def gather(part: Tensor) -> Tensor:
    """Every rank's rows, with a gradient. It is a sum, which every backend has for GPU tensors."""
    before, after = dist.get_rank(), dist.get_world_size() - dist.get_rank() - 1
    return all_reduce(torch.nn.functional.pad(part, (0, 0, before * len(part), after * len(part))))


def sharded_moe(x: Tensor, gate_up: Tensor, down: Tensor, ids: Tensor, weights: Tensor) -> Tensor:
    """Takes this rank's tokens and this rank's experts. The ids count all experts."""
    local_ids = gather(ids) - dist.get_rank() * len(down)
    partial = moe(gather(x), gate_up, down, local_ids, gather(weights))
    return own_part(all_reduce(partial))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="nccl", help="gloo lets ranks share a GPU")
    dist.init_process_group(parser.parse_args().backend)
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())

    # Every rank draws the whole problem, so that it can check its part.
    torch.manual_seed(0)
    tokens = TOKENS * dist.get_world_size()
    x, grad = torch.randn(2, tokens, HIDDEN, device="cuda").half()
    gate_up = torch.randn(EXPERTS, 2 * INTERMEDIATE, HIDDEN, device="cuda").half() / HIDDEN**0.5
    down = torch.randn(EXPERTS, HIDDEN, INTERMEDIATE, device="cuda").half() / INTERMEDIATE**0.5
    scores, ids = torch.randn(tokens, EXPERTS, device="cuda").topk(TOP_K)
    whole = [x, gate_up, down, scores.softmax(-1)]

    results = []
    for layer, take in ((moe, torch.clone), (sharded_moe, own_part)):
        leaves = [take(tensor).requires_grad_() for tensor in whole]
        out = layer(*leaves[:3], take(ids), leaves[3])
        results.append([out, *torch.autograd.grad(out, leaves, take(grad))])
    for expected, found in zip(*results, strict=True):
        part = own_part(expected).float()
        assert (found - part).norm() < 2e-3 * part.norm()
    print(f"rank {dist.get_rank()} matches one rank in the output and four gradients", flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
