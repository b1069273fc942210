"""This project's ops inside `torch.compile`."""

import tile_mlir.torch as tile
import torch

grouped_mm, moe = (torch.compile(op, fullgraph=True) for op in (tile.grouped_mm, tile.moe))


def grouped(case):
    yield lambda: grouped_mm(case.x, case.w, offs=case.offs)


def layer(case):
    yield lambda: moe(case.x, case.gate_up, case.down, case.ids, case.weights)


def train(case):
    def run():
        x, gate_up, down, weights = inputs = case.leaves()
        return torch.autograd.grad(moe(x, gate_up, down, case.ids, weights), inputs, case.grad)[0]

    yield run
