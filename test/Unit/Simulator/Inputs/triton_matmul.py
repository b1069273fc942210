"""Compiles a matrix product with Triton, as a witness of the simulator that owes nothing to Tile.

The first line of the output is a comment with the threads and the bytes of shared memory. The rest
is the kernel's LLVM IR.
"""

import argparse
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def product(
    a: tl.tensor, b: tl.tensor, c: tl.tensor, size: tl.constexpr, step: tl.constexpr
) -> None:
    """Multiplies square row-major matrices, in tiles of 128 by 128."""
    rows = tl.program_id(0) // (size // 128) * 128 + tl.arange(0, 128)[:, None]
    columns = tl.program_id(0) % (size // 128) * 128 + tl.arange(0, 128)[None, :]
    total = tl.zeros((128, 128), tl.float32)
    for first in range(0, size, step):
        k = first + tl.arange(0, step)
        left = tl.load(a + rows * size + k[None, :])
        right = tl.load(b + k[:, None] * size + columns)
        total = tl.dot(left, right, total)
    tl.store(c + rows * size + columns, total)


def main() -> None:
    """Writes the IR."""
    parser = argparse.ArgumentParser(description="Compiles a matrix product to LLVM IR.")
    parser.add_argument("target", help="such as gfx950 or sm_80")
    parser.add_argument("element", help="Triton's name of the operands' type, such as fp16")
    parser.add_argument("side", type=int, help="of AMD's matrix instruction")
    parser.add_argument("size", type=int)
    parser.add_argument("output", type=Path)
    given = parser.parse_args()

    if given.target.startswith("gfx"):
        target = GPUTarget("hip", given.target, 64)
        options = {"matrix_instr_nonkdim": given.side}
    else:
        target = GPUTarget("cuda", int(given.target[3:5]), 32)
        options = {}
    operand = f"*{given.element}"
    signature = {"a": operand, "b": operand, "c": "*fp32", "size": "constexpr", "step": "constexpr"}
    constants = {"size": given.size, "step": 128 if given.element.startswith("fp8") else 64}
    promises = {(i,): [["tt.divisibility", 16], ["tt.pointer_range", 32]] for i in range(3)}
    with triton.knobs.amd.scope():
        triton.knobs.amd.use_async_copy = given.target == "gfx950"
        kernel = triton.compile(ASTSource(product, signature, constants, promises), target, options)
    threads = kernel.metadata.num_warps * target.warp_size
    given.output.write_text(f"; {threads} {kernel.metadata.shared}\n{kernel.asm['llir']}")


if __name__ == "__main__":
    main()
