"""This project's product without the epilogue, to show what fusing one costs."""

import programs
import torch.nn.functional as F
import workloads


def fused(case):
    run = programs.product(case)
    run.unpack = F.silu if case.epilogue == "silu" else workloads.swiglu
    yield run
