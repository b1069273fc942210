"""Configures lit. Run it on a path under the build folder, such as build/test/Dialect."""

# lit defines `config` before it runs this file.
# ruff: noqa: F821

import os
import shlex
import shutil
from pathlib import Path

import lit.formats

source = Path(config.tile_source_dir)
build = Path(config.tile_build_dir)

config.name = "Tile"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = str(source / "test")
config.test_exec_root = str(build / "test")

config.environment["PATH"] = os.pathsep.join(
    [str(build / "bin"), config.llvm_tools_dir, os.environ["PATH"]]
)
config.substitutions += [
    ("%{python}", shlex.quote(config.python)),
    ("%{cmake}", shlex.quote(config.cmake)),
    ("%{mlir-include}", shlex.quote(config.mlir_include)),
    ("%{examples}", shlex.quote(str(source / "examples"))),
    ("%{source}", shlex.quote(str(source))),
    ("%{build}", shlex.quote(str(build))),
]

if Path("/dev/nvidiactl").exists():
    config.available_features.add("gpu")
if shutil.which("ptxas"):
    config.available_features.add("ptxas")
