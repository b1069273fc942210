"""The programs behind tile_mlir.torch, run in the simulator against the reference."""

import pytest
from common import tile_run
from tile_mlir import _programs

CASES = {
    "checkpoint": (
        _programs.grouped_mm("bf16", (3, 64, 72), "i32", None, "bf16"),
        ["--place=1:transpose"],
    ),
    "bias": (
        _programs.grouped_mm("f16", (3, 20, 7), "i64", "f16", "f32"),
        ["--place=1:offset=1", "--groups=5,0,66", "--shape=0:80x20"],
    ),
    "f32": (_programs.grouped_mm("f32", (2, 9, 33), "i32", "f32", "f32"), []),
    "silu": (_programs.silu("bf16", 1), ["--shape=0:4099"]),
    "strided_silu": (_programs.silu("f32", 3), ["--shape=0:3x5x7", "--place=0:transpose"]),
    "silu_and_mul": (_programs.silu_and_mul("bf16", 72), []),
    "odd_silu_and_mul": (_programs.silu_and_mul("f32", 7), ["--place=0:pad=1"]),
}


@pytest.mark.parametrize("target", ["sm_90a", "gfx942"])
@pytest.mark.parametrize("case", CASES)
def test_program_matches_the_reference(case, target):
    program, options = CASES[case]
    words = [f"--target={target}", "--device=sim", "--check", *options]
    status, output = tile_run(*words, source=str(program).encode())
    assert (status, output.endswith(", ok\n")) == (0, True), output
