"""Compares the bank conflicts that the compiler predicts with those that Nsight Compute counts.

    python bench/conflicts.py [--targets sm_80 sm_90a] [--device sim]

It needs tile-opt, tile-run and ncu on the PATH. With `--device sim` it takes the simulator's counts
instead, on any target. The product is one tile and one step of K, so each operand access of the
report runs once and each epilogue access once for each piece. Threads store the result, since a
buffer that the tensor engine reads has one possible layout.
"""

import argparse
import csv
import itertools
import re
import subprocess
import sys

SIDE, DEPTH, PIECE = 128, 64, 64

#: Cycles that the addresses call for, and those without conflicts. The l1tex counters would add
#: cycles that are lost to other clients of the cache.
METRICS = ["memory_l1_wavefronts_shared", "memory_l1_wavefronts_shared_ideal"]


def program(element: str, transposed: bool) -> str:
    x, w = f"tensor<{SIDE}x{DEPTH}xf16>", f"tensor<1x{SIDE}x{DEPTH}xf16>"
    sums, out = f"tensor<{SIDE}x{SIDE}xf32>", f"tensor<{SIDE}x{SIDE}x{element}>"
    return f"""
        func.func @product(%x: {x}, %w: {w}, %ends: tensor<1xi32>) -> {out} {{
          %sums = tile.grouped_gemm %x, %w, %ends {{transpose_b}}
              : ({x}, {w}, tensor<1xi32>) -> {sums}
          %out = tile.epilogue_shuffle %sums {"{transpose}" if transposed else ""} : {sums} to {out}
          return %out : {out}
        }}"""


def output_of(command: list[str], source: str) -> str:
    return subprocess.check_output(command, input=source, text=True)


def predicted(source: str, flags: list[str]) -> int:
    report = output_of(["tile-opt", "-", "--emit=report", *flags], source)
    operands = re.findall(r"by tile\.(?:mma|copy),.* (\d+) conflicts", report)
    # The last buffer is the shuffle's. Any third access to it is for groups that are not aligned.
    write, read, *_ = re.findall(r"(\d+) conflicts", report.split("!tile.shared")[-1])
    return sum(map(int, operands)) + (int(write) + int(read)) * SIDE // PIECE


def counted(source: str, flags: list[str], device: str) -> int:
    run = ["tile-run", "-", f"--device={device}", f"--groups={SIDE}", *flags]
    if device == "sim":
        counters = output_of([*run, "--counters"], source)
        return sum(map(int, re.findall(r"(\d+) from conflicts", counters)))
    profile = ["ncu", "--clock-control=none", "--csv", "--print-units=base", "--page=raw"]
    profile += ["--kernel-name=regex:^tile_", f"--metrics={','.join(METRICS)}"]
    lines = output_of([*profile, *run], source).splitlines()
    *_, row = csv.DictReader(line for line in lines if line.startswith('"'))
    actual, ideal = (int(float(row[name].replace(",", ""))) for name in METRICS)
    return actual - ideal


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--targets", nargs="+", default=["sm_80", "sm_90a"])
    parser.add_argument("--device", choices=["gpu", "sim"], default="gpu")
    parser.add_argument("--rules", nargs="+", default=["plain", "cheapest"])
    given = parser.parse_args()

    print("| Target | Output | Layout | Predicted | Counted |\n|---|---|---|---|---|")
    outputs = [("f16", False), ("f32", True)]
    differences = 0
    for target, (element, transposed), rule in itertools.product(
        given.targets, outputs, given.rules
    ):
        schedule = f"tile = [{SIDE}, {SIDE}, {DEPTH}], piece = {PIECE}, cluster = 1"
        flags = [
            f"--target={target}",
            f"--schedule={schedule}, store = registers, shuffle = {rule}",
        ]
        source = program(element, transposed)
        ours, theirs = predicted(source, flags), counted(source, flags, given.device)
        order = "column-major" if transposed else "row-major"
        print(f"| {target} | {order} {element} | {rule} | {ours} | {theirs} |", flush=True)
        differences += ours != theirs
    if differences:
        sys.exit(f"The counts differ in {differences} rows.")


if __name__ == "__main__":
    main()
