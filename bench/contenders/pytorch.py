"""PyTorch as its users call it: `grouped_mm` (CUTLASS), with eager glue around it."""

import torch
import torch.nn.functional as F


def experts(x, gate_up, down, weights, ids):
    tokens, top_k = ids.shape
    ids, order = ids.flatten().sort()
    offs = torch.searchsorted(
        ids, torch.arange(len(down), device="cuda", dtype=ids.dtype), right=True, out_int32=True
    )
    gate, up = F.grouped_mm(x[order // top_k], gate_up.mT, offs=offs).chunk(2, -1)
    y = F.grouped_mm(F.silu(gate) * up, down.mT, offs=offs)
    y = y * weights.flatten()[order, None].to(y.dtype)
    return torch.empty_like(y).index_copy_(0, order, y).view(tokens, top_k, -1).sum(1)


def grouped(case):
    yield lambda: F.grouped_mm(case.x, case.w, offs=case.offs)


def layer(case):
    yield lambda: experts(case.x, case.gate_up, case.down, case.weights, case.ids)


def train(case):
    def run():
        inputs = case.leaves()
        return torch.autograd.grad(experts(*inputs, case.ids), inputs, case.grad)[0]

    yield run


def silu(case):
    yield lambda: F.silu(case.x)


def silu_and_mul(case):
    gate, up = case.x.chunk(2, -1)
    yield lambda: F.silu(gate) * up


def shapes(case):
    # grouped_mm refuses rows that are not aligned to 16 bytes.
    if case.x.shape[1] % 8 == 0:
        yield from grouped(case)


def forms(case):
    """What grouped_mm has no kernel for is a loop of cuBLAS products, with sizes from the host."""
    if case.a.dtype == torch.bfloat16 and case.a.data_ptr() % 16 == 0:
        yield lambda: F.grouped_mm(case.a, case.b, offs=case.offs)
    else:
        yield lambda: case.multiply(case.a, case.b)
