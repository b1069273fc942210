"""This project, through its public Python interface and with no tuning options."""

import programs
import tile_mlir.torch as tile
import torch


def grouped(case, grouped_mm=tile.grouped_mm):
    yield lambda: grouped_mm(case.x, case.w, offs=case.offs)


shapes = grouped


def forms(case):
    yield lambda: tile.grouped_mm(case.a, case.b, offs=case.offs)


def fused(case):
    yield programs.product(case, case.epilogue)


def fp8(case):
    yield lambda: tile.scaled_grouped_mm(case.x, case.w, case.x_scale, case.w_scale, offs=case.offs)


def fp8_layer(case):
    (gate_up, gate_up_scale), (down, down_scale) = case.quantized
    scales = {"gate_up_scale": gate_up_scale, "down_scale": down_scale}
    yield lambda: tile.moe(case.x, gate_up, down, case.ids, case.weights, **scales)


def layer(case, moe=tile.moe):
    yield lambda: moe(case.x, case.gate_up, case.down, case.ids, case.weights)


def train(case, moe=tile.moe):
    def run():
        x, gate_up, down, weights = inputs = case.leaves()
        out = moe(x, gate_up, down, case.ids, weights)
        return torch.autograd.grad(out, inputs, case.grad)[0]

    yield run


def silu(case):
    yield lambda: tile.silu(case.x)


def silu_and_mul(case):
    yield lambda: tile.silu_and_mul(case.x)
