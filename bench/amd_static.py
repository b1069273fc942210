"""Compares the main loops that Tile and Triton compile for AMD chips. It needs no GPU.

    python bench/amd_static.py [--tile-opt build/bin/tile-opt] [--keep FOLDER]

Both compile the same product with the same tile, waves and 16x16 MFMA. Each row shows the
shortest loop that Triton gives without spills, over its settings for k_pack, direct-to-LDS loads
and occupancy. LDS cycles are counted from the ISA, as the phases that each instruction
takes when no lanes conflict. That is a lower bound for Triton. Tile's own conflicts, from its
report, are added to its count.
"""

import argparse
import itertools
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

TRITON_TYPES = {"f16": "*fp16", "f8E4M3FNUZ": "*fp8e4b8"}
LANES = 64


@dataclass(frozen=True)
class Case:
    target: str
    transposed: bool
    tile: tuple[int, int, int]
    waves: tuple[int, int]
    element: str = "f16"
    size: int = 4096

    def __str__(self) -> str:
        layout = "NK" if self.transposed else "KN"
        return f"{self.target} {self.element} {layout} {'x'.join(map(str, self.tile))}"


@dataclass(frozen=True, order=True)
class Loop:
    """One wave's work in the main loop, and the resources of its kernel."""

    instructions_per_mfma: float
    lds_cycles_per_mfma: float
    registers: int
    scratch_bytes: int
    assembly: str


def lds_cycles(instruction: str, target: str) -> int:
    """An instruction's phases: 128 bytes each, or 256 for the wide reads of gfx950."""
    if direct := re.match(r"\w+_load_(?:lds_)?dword(?:x(\d))?", instruction):
        return 2 * int(direct[1] or 1) if "lds" in instruction else 0
    found = re.match(r"ds_(read|write)(2?)(?:st64)?_[biu](\d+)", instruction)
    if not found:
        return 2 if instruction.startswith("ds_") else 0
    size = max(4, int(found[3]) // 8)
    is_wide = target == "gfx950" and found[1] == "read" and size > 4 and not found[2]
    return int(found[2] or 1) * LANES * size // (256 if is_wide else 128)


def main_loop(assembly: str) -> list[str]:
    """The instructions of the innermost loop that holds the most MFMAs and loads from memory."""
    lines = [line.split(";")[0].strip() for line in assembly.splitlines()]
    labels = {line[:-1]: number for number, line in enumerate(lines) if line.endswith(":")}
    loops = {}
    for end, line in enumerate(lines):
        jump = re.match(r"s_c?branch\w*\s+(\S+)", line)
        if jump and labels[jump[1]] < end:
            body = [text for text in lines[labels[jump[1]] : end + 1] if text[:1].isalpha()]
            if all(any(word in text for text in body) for word in ("v_mfma", "_load_")):
                loops[labels[jump[1]], end] = body
    innermost = [
        body
        for (start, end), body in loops.items()
        if not any(start <= first and last < end for first, last in loops)
    ]
    return max(innermost, key=lambda body: sum("v_mfma" in text for text in body))


def measure(assembly: str, target: str, conflicts: float = 0) -> Loop:
    """`conflicts` are the extra LDS cycles of one wave in one iteration."""
    loop = main_loop(assembly)
    mfmas = sum(line.startswith("v_mfma") for line in loop)
    cycles = conflicts + sum(lds_cycles(line, target) for line in loop)

    def field(name: str) -> int:
        return int(re.findall(rf"\.{name}:\s+(\d+)", assembly)[0])

    scratch = field("private_segment_fixed_size")
    return Loop(len(loop) / mfmas, cycles / mfmas, field("vgpr_count"), scratch, assembly)


def compile_with_tile(case: Case, tile_opt: str) -> Loop:
    n, ends = case.size, "tensor<8xi32>"
    x, w = f"tensor<?x{n}x{case.element}>", f"tensor<8x{n}x{n}x{case.element}>"
    sums, out = f"tensor<?x{n}xf32>", f"tensor<?x{n}xf16>"
    source = f"""
        func.func @product(%x: {x}, %w: {w}, %ends: {ends}) -> {out} {{
          %sums = tile.grouped_gemm %x, %w, %ends {"{transpose_b}" if case.transposed else ""}
              : ({x}, {w}, {ends}) -> {sums}
          %out = tile.epilogue_shuffle %sums : {sums} to {out}
          return %out : {out}
        }}"""

    def emit(what: str) -> str:
        schedule = f"--schedule=tile = {list(case.tile)}, warps = {list(case.waves)}"
        command = [tile_opt, "-", f"--target={case.target}", schedule, f"--emit={what}"]
        return subprocess.check_output(command, input=source, text=True)

    counts = re.findall(r"by tile\.(?:mma|copy),.* (\d+) conflicts", emit("report"))
    waves = case.waves[0] * case.waves[1]
    return measure(emit("asm"), case.target, sum(map(int, counts)) / waves)


@triton.jit
def product(
    x: tl.tensor,
    w: tl.tensor,
    out: tl.tensor,
    size: tl.constexpr,
    m: tl.constexpr,
    n: tl.constexpr,
    k: tl.constexpr,
    transposed: tl.constexpr,
) -> None:
    """A dense product with no groups and no masks, which is less than Tile's kernel does."""
    rows = tl.program_id(0) // (size // n) * m + tl.arange(0, m)[:, None]
    columns = tl.program_id(0) % (size // n) * n + tl.arange(0, n)[None, :]
    depths = tl.arange(0, k)
    x += rows * size + depths[None, :]
    w += columns * size + depths[:, None] if transposed else depths[:, None] * size + columns
    sums = tl.zeros((m, n), tl.float32)
    for _ in range(size // k):
        sums = tl.dot(tl.load(x), tl.load(w), sums)
        x += k
        w += k if transposed else k * size
    tl.store(out + rows * size + columns, sums.to(tl.float16))


def compile_with_triton(case: Case) -> list[Loop]:
    constants = dict(zip("mnk", case.tile, strict=True), size=case.size, transposed=case.transposed)
    signature = dict.fromkeys(["x", "w"], TRITON_TYPES[case.element]) | {"out": "*fp16"}
    signature |= dict.fromkeys(constants, "constexpr")
    promises = {(i,): [["tt.divisibility", 16], ["tt.pointer_range", 32]] for i in range(3)}
    settings = [(1, False), (1, True)] if case.target == "gfx950" else [(1, False), (2, False)]
    loops = []
    for (k_pack, direct_to_lds), resident in itertools.product(settings, [1, 2]):
        waves = case.waves[0] * case.waves[1]
        options = {"num_warps": waves, "matrix_instr_nonkdim": 16, "kpack": k_pack}
        options["waves_per_eu"] = max(resident, waves // 4)
        with triton.knobs.amd.scope():
            triton.knobs.amd.use_async_copy = direct_to_lds
            source = ASTSource(product, signature, constants, promises)
            kernel = triton.compile(source, GPUTarget("hip", case.target, LANES), options)
        loops.append(measure(kernel.asm["amdgcn"], case.target))
    return loops


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--tile-opt", default=str(Path(__file__).parents[1] / "build/bin/tile-opt"))
    parser.add_argument("--keep", type=Path, help="write each kernel's ISA to this folder")
    given = parser.parse_args()

    print(f"Each cell is Tile / Triton {triton.__version__}.\n")
    print("| Product and tile | Instructions per MFMA | LDS cycles per MFMA | VGPRs | Scratch |")
    print("|---|---|---|---|---|")
    shapes = [((64, 64, 64), (2, 2)), ((128, 128, 64), (2, 2)), ((256, 128, 64), (4, 2))]
    shapes.append(((256, 256, 64), (2, 4)))
    layouts = itertools.product(["gfx942", "gfx950"], [True, False], shapes)
    cases = [Case(target, transposed, *shape) for target, transposed, shape in layouts]
    # The product and the default tile of examples/fp8_gfx942.mlir.
    cases.append(Case("gfx942", True, (256, 256, 128), (2, 4), "f8E4M3FNUZ", 16384))
    losses = 0
    for case in cases:
        ours = compile_with_tile(case, given.tile_opt)
        theirs = min(compile_with_triton(case), key=lambda loop: (loop.scratch_bytes, loop))
        print(
            f"| {case} | {ours.instructions_per_mfma:.2f} / {theirs.instructions_per_mfma:.2f} "
            f"| {ours.lds_cycles_per_mfma:.2f} / {theirs.lds_cycles_per_mfma:.2f} "
            f"| {ours.registers} / {theirs.registers} "
            f"| {ours.scratch_bytes} / {theirs.scratch_bytes} |",
            flush=True,
        )
        losses += (
            ours.instructions_per_mfma > theirs.instructions_per_mfma
            or ours.lds_cycles_per_mfma > theirs.lds_cycles_per_mfma
        )
        if given.keep:
            for name, loop in (("tile", ours), ("triton", theirs)):
                (given.keep / f"{case} {name}.s".replace(" ", "-")).write_text(loop.assembly)
    if losses:
        sys.exit(f"Triton has fewer instructions or LDS cycles in {losses} rows.")


if __name__ == "__main__":
    main()
