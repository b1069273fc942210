"""Compiles programs in the tile dialect, and calls them on GPU tensors.

Importing this package needs neither PyTorch nor a GPU. `tile_mlir.torch` has ready-made ops.
"""

from ._module import Module, compile, load
from ._native import CompileError, Error

__all__ = ["CompileError", "Error", "Module", "compile", "load"]
