"""Three programs that a compiler takes and a printer of fixed kernels would not.

usage: generality.py DEVICE TARGET...
"""

import random
import subprocess
import sys
import tempfile
from pathlib import Path

from faults import read_npy, write_npy
from program import Dim, Program

EXAMPLES = Path(__file__).parents[2] / "examples"
MISH = Path(__file__).parent / "Inputs/mish.mlir"


def multiply(left, right):
    columns = list(zip(*right, strict=True))
    return [[sum(map(int.__mul__, row, column)) for column in columns] for row in left]


def flat(matrix):
    return [value for row in matrix for value in row]


def tensor(rows, columns, element):
    return Program().argument([Dim(rows), Dim(columns)], element)


def unpipelined_form_agrees(run, folder):
    for pipelined in ("true", "false"):
        flags = [f"--pipeline-loops={pipelined}", f"--output={folder / pipelined}"]
        run(EXAMPLES / "demo.mlir", "--groups=70,0,1,129", "--check", *flags)
    assert (folder / "true").read_bytes() == (folder / "false").read_bytes()


def handwritten_program_is_right(run, folder):
    """Every sum of these small integers is exact."""
    random.seed(0)
    shapes = [(70, 64), (64, 256), (256, 64)]
    x, up, down = ([random.choices(range(-3, 4), k=n) for _ in range(m)] for m, n in shapes)
    *inputs, output = (folder / f"{name}.npy" for name in ("x", "up", "down", "y"))
    for path, shape, matrix in zip(inputs, shapes, (x, up, down), strict=True):
        write_npy(path, tensor(*shape, "f16"), flat(matrix))
    run(EXAMPLES / "handwritten_mlp.mlir", *(f"--input={p}" for p in inputs), f"--output={output}")
    expected = multiply([[max(value, 0) for value in row] for row in multiply(x, up)], down)
    assert read_npy(output, tensor(70, 64, "f32")) == flat(expected)


def new_activation_is_right(run, folder):
    run(MISH, "--groups=33,0,90", "--check")


def check(device, target):
    def run(*arguments):
        command = ["tile-run", f"--device={device}", f"--target={target}", *arguments]
        subprocess.run(command, check=True)

    for test in (unpipelined_form_agrees, handwritten_program_is_right, new_activation_is_right):
        with tempfile.TemporaryDirectory() as folder:
            test(run, Path(folder))


if __name__ == "__main__":
    for name in sys.argv[2:]:
        check(sys.argv[1], name)
