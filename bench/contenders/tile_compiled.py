"""This project's ops inside `torch.compile`."""

from functools import partial

import tile_mlir.torch as ops
import torch
from contenders import tile

grouped_mm, moe = (torch.compile(op, fullgraph=True) for op in (ops.grouped_mm, ops.moe))

grouped = partial(tile.grouped, grouped_mm=grouped_mm)
layer = partial(tile.layer, moe=moe)
train = partial(tile.train, moe=moe)
