"""The compiler that ships in the package: as a cache of kernels, and as two commands."""

import os
import sys
from pathlib import Path

from ._native import KernelCache

COMPILER = Path(__file__).parent / "bin" / "tile-opt"


def kernel_cache() -> KernelCache:
    """The cache in TILE_MLIR_CACHE, or else in the user's cache folder."""
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = os.environ.get("TILE_MLIR_CACHE") or os.path.join(caches, "tile-mlir")
    return KernelCache(COMPILER, os.path.abspath(folder))


def tile_opt() -> None:
    os.execv(COMPILER, ["tile-opt", *sys.argv[1:]])


def tile_run() -> None:
    # One executable is both commands, and goes by the name that it is given.
    os.execv(COMPILER, ["tile-run", *sys.argv[1:]])
