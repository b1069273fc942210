"""Compiled programs."""

import functools
import sys
from collections.abc import Callable
from os import PathLike
from typing import Any

from . import _native
from ._compiler import kernel_cache


class Module:
    """The public functions of a program, compiled for one target.

    `module(*tensors)` calls the only function, and `module["name"](*tensors)` one of several. A
    call returns a tensor, or a tuple if the function has several results.
    """

    def __init__(self, native: _native.Module) -> None:
        self._native = native
        self._entries = tuple(native.entries)

    @property
    def target(self) -> str:
        """Such as "sm_90a"."""
        return self._native.target

    @property
    def entries(self) -> tuple[str, ...]:
        """The names of the functions."""
        return self._entries

    @functools.cached_property
    def assembly(self) -> str:
        """The PTX or AMD assembly for dense, aligned arguments."""
        return self._native.emit("asm" if self.target.startswith("gfx") else "ptx")

    @functools.cached_property
    def report(self) -> str:
        """Each kernel's schedule and resources, for dense, aligned arguments."""
        return self._native.emit("report")

    def save(self, path: str | PathLike[str]) -> None:
        """Writes an artifact, which includes the variants that calls have compiled so far."""
        self._native.save(path)

    def __getitem__(self, entry: str) -> Callable[..., Any]:
        if entry not in self._entries:
            raise KeyError(f"expected one of the functions {self._entries}, found {entry!r}")
        return functools.partial(self._call, self._entries.index(entry))

    def __call__(self, *tensors: object) -> Any:
        if len(self._entries) != 1:
            raise _native.Error(f"choose one of the functions {self._entries} with module[name]")
        return self._call(0, *tensors)

    def _call(self, entry: int, *tensors: Any) -> Any:
        torch = sys.modules.get("torch")
        if torch and all(isinstance(tensor, torch.Tensor) for tensor in tensors):
            from ._torch_calls import call_without_gradient

            return call_without_gradient(self._native, entry, tensors)
        for index, tensor in enumerate(tensors):
            if not hasattr(tensor, "__dlpack__"):
                found = type(tensor).__name__
                raise TypeError(f"argument {index}: expected a DLPack tensor, found {found}")
        return self._native.call(entry, *(tensor.__dlpack__() for tensor in tensors))


def compile(source: str | bytes, target: str | None = None, *, schedule: str = "") -> Module:
    """Compiles MLIR text or bytecode, by default for the first GPU.

    `schedule` holds fields of `#tile.schedule`, such as "tile = [64, 128, 64], stages = 3".
    Raises `CompileError` with the compiler's diagnostics.
    """
    data = source.encode() if isinstance(source, str) else source
    return Module(kernel_cache().compile(data, target or _native.default_target(), schedule))


def load(path: str | PathLike[str]) -> Module:
    """Reads an artifact. It runs the variants that it holds, and compiles no more."""
    return Module(_native.Module.load(path))
