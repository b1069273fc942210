"""Times every legal schedule of each grouped product, beside the cost model's pick.

    python bench/sweep.py [--only REGEX] [--tokens 512] [--epilogue swiglu] [--csv FILE]

It needs tile-opt on the PATH. A shape of weights has about 2,000 schedules, which take ten minutes
of one core to compile. `--schedule` keeps only those with the given fields.
"""

import argparse
import csv
import functools
import re
import statistics
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import programs
import tile_mlir
import timing
import torch
import workloads

# How many schedules go on to each heat, and its rounds.
HEATS = ((48, 3), (8, 11))
FINAL_ROUNDS = 31


def legal_schedules(source: str, target: str, fields: str) -> list[str]:
    select = f"--tile-select-schedule=target={target} schedule={{{fields}}} list"
    command = ["tile-opt", "--tile-tensor-stage", select]
    remark = subprocess.run(command, input=source, text=True, capture_output=True, check=True)
    return re.findall(r"^\d+ #tile.schedule<(.*)>$", remark.stderr, re.MULTILINE)


def frozen_module(source: str, target: str, schedule: str) -> tile_mlir.Module:
    """Once saved, a module no longer compiles again for each class of rows."""
    with tempfile.TemporaryDirectory() as folder:
        tile_mlir.compile(source, target, schedule=schedule).save(Path(folder, "artifact"))
        return tile_mlir.load(Path(folder, "artifact"))


@functools.lru_cache(maxsize=1)
def compile_all(source: str, fields: str) -> dict[str, tile_mlir.Module]:
    target = programs.compile_product(source).target
    schedules = legal_schedules(source, target, fields)
    with ThreadPoolExecutor() as pool:
        modules = pool.map(functools.partial(frozen_module, source, target), schedules)
        return dict(zip(schedules, modules, strict=True))


def fastest(runs: dict[str, timing.Run]) -> str:
    times = dict(zip(runs, timing.microseconds(list(runs.values()), 1), strict=True))
    for places, rounds in HEATS:
        leaders = sorted(times, key=times.__getitem__)[:places]
        replays = [timing.capture(runs[schedule]) for schedule in leaders]
        times = dict(zip(leaders, timing.microseconds(replays, rounds), strict=True))
    return min(times, key=times.__getitem__)


def race(case: workloads.Grouped, epilogue: str, fields: str) -> tuple[float, float, str]:
    """The times of the default and of the fastest schedule, and that schedule."""
    modules = compile_all(programs.source_of(case, epilogue), fields)
    runs = {schedule: programs.bind(module, case) for schedule, module in modules.items()}
    default = programs.product(case, epilogue)
    expected = default()
    allowed = timing.MAX_ERROR * expected.norm()
    for schedule, run in runs.items():
        if not torch.dist(run(), expected) < allowed:
            raise ArithmeticError(f"{case.name} has another result with {schedule}")
    best = fastest(runs)
    # The winner of the heats was also lucky in them, so it is timed afresh.
    finalists = [timing.capture(run) for run in (default, runs[best])]
    default_us, best_us = timing.microseconds(finalists, FINAL_ROUNDS)
    return default_us, best_us, best


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--suite", default="grouped", choices=["grouped", "shapes", "fp8"])
    parser.add_argument("--only", default="")
    parser.add_argument("--model", action="append", default=[], help="as in run.py")
    parser.add_argument("--tokens", nargs="+", type=int, default=workloads.TOKENS)
    parser.add_argument("--epilogue", default="", choices=["", "silu", "swiglu"])
    parser.add_argument("--schedule", default="", help="fields of #tile.schedule")
    parser.add_argument("--csv", type=Path)
    args = parser.parse_args()

    rows, ratios = [["case", "default_us", "best_us", "best"]], []
    torch.manual_seed(0)
    for case in getattr(workloads, args.suite)(workloads.models(args.model), args.tokens):
        if not re.search(args.only, case.name):
            continue
        default_us, best_us, best = race(case, args.epilogue, args.schedule)
        ratios.append(default_us / best_us)
        print(f"{case.name:28}{default_us:9.1f} us {ratios[-1]:6.3f}x  {best}", flush=True)
        rows.append([case.name, f"{default_us:.1f}", f"{best_us:.1f}", best])
        if args.csv:
            with args.csv.open("w") as file:
                csv.writer(file, lineterminator="\n").writerows(rows)
    print(f"the default takes {statistics.geometric_mean(ratios):.3f}x the best schedule's time")


if __name__ == "__main__":
    main()
