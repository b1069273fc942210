"""The programs behind tile_mlir.torch, run in the simulator against the reference."""

import pytest
from common import tile_run
from tile_mlir import _programs
from tile_mlir._activations import ACTIVATIONS, clamped_swiglu
from tile_mlir._layer import Layer, combine
from tile_mlir._layer_backward import backward, steps
from tile_mlir._programs import Elements


def layer(gate="concatenated", activation=ACTIVATIONS["silu"], bias=None, fp8=None, sizes=(72, 40)):
    return Layer(5, 2, *sizes, activation, gate, "bf16", "i64", "f32", bias, bias, fp8)


def backward_cases(name, layer, transposed):
    """Each step of the gradients, for 37 tokens with two slots each."""
    biases = ["gate_up_bias", "down_bias"] if layer.down_bias else []
    for step in steps(["x", "gate_up", "down", "weights", *biases]):
        given = {None: [], "d_pre": ["74x80"], "weighted": ["74x40"]}[step.given]
        shapes = {0: "37x72", 3: "37x2", 4: "37x2"}
        shapes |= dict(
            enumerate(["74x80", "74", "5", "37x2", "74", "37x72", *given], 5 + len(biases))
        )
        options = ["--groups=20,0,1,40,13", *(f"--shape={i}:{s}" for i, s in shapes.items())]
        yield f"{name}_{step.results[0]}", (backward(layer, step, transposed), options)


CASES = {
    "checkpoint": (
        _programs.ragged_rows(Elements("bf16", "i32", None, "bf16"), (3, 64, 72)),
        ["--place=1:transpose"],
    ),
    "bias": (
        _programs.ragged_rows(Elements("f16", "i64", "f16", "f32"), (3, 20, 7)),
        ["--place=1:offset=1", "--groups=5,0,66", "--shape=0:80x20"],
    ),
    "f32": (_programs.ragged_rows(Elements("f32", "i32", "f32", "f32"), (2, 9, 33)), []),
    "ragged_n": (
        _programs.ragged_rows(Elements("bf16", "i32", "f32", "bf16"), (3, 40, 24), transposes=True),
        ["--place=0:transpose", "--groups=5,0,66", "--shape=0:80x40"],
    ),
    "ragged_k": (
        _programs.matrices(Elements("bf16", "i32", None, "bf16"), (3, 72, 136)),
        ["--place=0:transpose", "--groups=5,0,166", "--shape=0:72x180"],
    ),
    "odd_ragged_k": (
        _programs.matrices(Elements("f16", "i64", "f16", "f32"), (3, 7, 33)),
        ["--place=1:transpose", "--groups=13,0,66"],
    ),
    "f32_ragged_k": (_programs.matrices(Elements("f32", "i32", None, "f32"), (2, 9, 33)), []),
    "batch": (_programs.matrices(Elements("bf16", None, "bf16", "bf16"), (3, 0, 72)), []),
    "layer": (layer().forward(), ["--shape=0:37x72"]),
    "odd_layer": (layer(sizes=(21, 13)).forward(saves=True), ["--shape=0:37x21"]),
    "gpt_oss": (
        layer("interleaved", clamped_swiglu(1.7, 0.5), "bf16").forward(saves=True),
        ["--shape=0:37x72", "--place=1:transpose", "--place=2:transpose"],
    ),
    "ungated": (layer(None, ACTIVATIONS["gelu"]).forward(saves=True), ["--shape=0:1x72"]),
    "slot_outputs": (layer().forward(combines=False), ["--shape=0:37x72"]),
    "combine": (combine("bf16", 72, 2, "f32"), []),
    **dict(backward_cases("backward", layer(), (False, False))),
    **dict(
        backward_cases(
            "gpt_oss_backward", layer("interleaved", clamped_swiglu(1.7, 0.5), "bf16"), (True, True)
        )
    ),
    "silu_backward": (_programs.silu_backward("bf16", 1), []),
    "silu_and_mul_backward": (_programs.silu_and_mul_backward("f16", 72), []),
    "silu": (_programs.silu("bf16", 1), ["--shape=0:4099"]),
    "strided_silu": (_programs.silu("f32", 3), ["--shape=0:3x5x7", "--place=0:transpose"]),
    "silu_and_mul": (_programs.silu_and_mul("bf16", 72), []),
    "odd_silu_and_mul": (_programs.silu_and_mul("f32", 7), ["--place=0:pad=1"]),
}


def check(program, target, *options):
    words = [f"--target={target}", "--device=sim", "--check", *options]
    status, output = tile_run(*words, source=str(program).encode())
    assert (status, output.endswith(", ok\n")) == (0, True), output


@pytest.mark.parametrize("target", ["sm_80", "sm_90a", "gfx942", "gfx950"])
@pytest.mark.parametrize("case", CASES)
def test_program_matches_the_reference(case, target):
    program, options = CASES[case]
    check(program, target, *options)


@pytest.mark.parametrize("target", ["sm_89", "sm_90a", "gfx942", "gfx950"])
class TestFp8:
    @staticmethod
    def element(name, target):
        if target == "gfx942":
            return name.removesuffix("FN") + "FNUZ"
        return name

    @pytest.mark.parametrize(
        ("name", "ranks", "weights", "options"),
        [
            ("f8E4M3FN", (2, 3), (3, 320, 136), ["--place=1:transpose", "--place=4:transpose"]),
            ("f8E5M2", (2, 3), (3, 150, 7), ["--place=3:transpose"]),
            ("f8E4M3FN", (1, 2), (3, 256, 72), []),
            ("f8E5M2", (0, 0), (3, 256, 72), ["--place=1:transpose"]),
        ],
        ids=["blocks", "odd_blocks", "rows_and_columns", "tensors"],
    )
    def test_scales(self, name, ranks, weights, options, target):
        element = self.element(name, target)
        check(_programs.scaled_grouped_mm(element, weights, "i32", ranks, "bf16"), target, *options)

    @pytest.mark.parametrize("sizes", [(256, 128), (192, 160)], ids=str)
    def test_layer(self, sizes, target):
        program = layer(fp8=self.element("f8E4M3FN", target), sizes=sizes).forward()
        check(program, target, f"--shape=0:19x{sizes[0]}")
