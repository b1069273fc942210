"""How long users wait for the compiler.

python bench/startup.py compile   # tile-opt, whole process; needs it on the PATH, and no GPU
python bench/startup.py scale     # the same as programs grow
python bench/startup.py call      # the first call from PyTorch, with a cold and a warm cache
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"
OUTPUTS = {"sm_80": "ptx", "sm_90a": "ptx", "gfx942": "hsaco", "gfx950": "hsaco"}

FIRST_CALL = """
import time, torch, tile_mlir.torch as tile
def new(*shape, dtype=torch.bfloat16): return torch.ones(shape, device="cuda", dtype=dtype)
x, gate_up, down = new({rows}, 2048), new(128, 1536, 2048), new(128, 2048, 768)
ends, ids = new(128, dtype=torch.int32), new({rows}, 8, dtype=torch.int32)
weights = new({rows}, 8)
torch.cuda.synchronize()
start = time.perf_counter()
tile.{call}
torch.cuda.synchronize()
print(time.perf_counter() - start)
"""
CALLS = ["grouped_mm(x, gate_up.mT, offs=ends)", "moe(x, gate_up, down, ids, weights)"]


def compile_cost(source: str, target: str) -> str:
    """The median wall time of five runs, and the peak memory."""
    command = ["tile-opt", "-", f"--target={target}", f"--emit={OUTPUTS[target]}", "-o", os.devnull]
    times, kibibytes = [], 0
    for _ in range(5):
        with tempfile.TemporaryFile("w+") as file:
            file.write(source)
            file.seek(0)
            start = time.perf_counter()
            _, status, usage = os.wait4(subprocess.Popen(command, stdin=file).pid, 0)
        if status:
            sys.exit(f"tile-opt failed for {target}")
        times.append(time.perf_counter() - start)
        kibibytes = usage.ru_maxrss
    return f"{statistics.median(times):.2f} s, {kibibytes / 1024:.0f} MiB"


def products(functions: int = 1, ops: int = 10, size: int = 1024) -> str:
    """So many functions, each a product with a chain of `ops` in its epilogue."""
    x, w, y = (
        f"tensor<{size}x{size}xf16>",
        f"tensor<8x{size}x{size}xf16>",
        f"tensor<{size}x{size}xf32>",
    )
    kinds = ["mulf", "addf"]
    chain = "".join(f"%v{i + 1} = arith.{kinds[i % 2]} %v{i}, %v0 : {y}\n" for i in range(ops))
    return "".join(
        f"func.func @f{i}(%x: {x}, %w: {w}, %ends: tensor<8xi32>) -> {y} {{\n"
        f"%v0 = tile.grouped_gemm %x, %w, %ends : ({x}, {w}, tensor<8xi32>) -> {y}\n"
        f"{chain}return %v{ops} : {y}\n}}\n"
        for i in range(functions)
    )


def print_costs(sources: dict[str, str]) -> None:
    print("| Program |", " | ".join(OUTPUTS), "|\n" + "|---" * (len(OUTPUTS) + 1) + "|")
    for name, source in sources.items():
        print(f"| {name} |", " | ".join(compile_cost(source, target) for target in OUTPUTS), "|")


def time_first_calls() -> None:
    for call, rows in product(CALLS, (32, 4096, 32768)):
        with tempfile.TemporaryDirectory() as cache:
            for state in ("cold", "warm"):
                command = [sys.executable, "-c", FIRST_CALL.format(call=call, rows=rows)]
                output = subprocess.check_output(
                    command, env=os.environ | {"TILE_MLIR_CACHE": cache}
                )
                print(
                    f"{call.partition('(')[0]}, {rows} rows, {state} cache: {float(output):.3f} s"
                )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=["compile", "scale", "call"])
    what = parser.parse_args().what
    if what == "compile":
        names = ["grouped_gemm", "gemm_silu", "swiglu", "column_major", "odd_k", "moe"]
        print_costs({name: (EXAMPLES / f"{name}.mlir").read_text() for name in names})
    elif what == "scale":
        print_costs(
            {
                "1 function, 10 ops, sides of 1,024": products(),
                "sides of 10,240": products(size=10240),
                "100 ops": products(ops=100),
                "10 functions": products(functions=10),
            }
        )
    else:
        time_first_calls()


if __name__ == "__main__":
    main()
