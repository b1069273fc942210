"""Ready-made ops for PyTorch. They run on the tensors' GPU and its current stream.

They work under `torch.compile`, under autocast and in CUDA graphs. All but those on fp8 tensors
have gradients.
"""

from ._torch_layer import moe
from ._torch_products import grouped_mm, scaled_grouped_mm
from ._torch_silu import silu, silu_and_mul

__all__ = ["grouped_mm", "moe", "scaled_grouped_mm", "silu", "silu_and_mul"]
