"""Times many schedules of each grouped product, to check the cost model's pick against the best.

    python bench/sweep.py SCHEDULES [--only REGEX] [--tokens 512] [--epilogue swiglu] [--csv FILE]

Each line of SCHEDULES holds fields of #tile.schedule. A line may start with `LOW..HIGH:`, which
keeps it to the cases with so many rows in an average group. Schedules that do not fit are skipped.
"""

import argparse
import csv
import re
import statistics
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import programs
import tile_mlir
import timing
import torch
import workloads


def schedules_for(lines: list[str], case: workloads.Grouped) -> list[str]:
    """The default schedule, and then those of the lines that apply."""
    found = [""]
    for line in lines:
        limits = re.match(r"([\d.]+)\.\.([\d.]+):", line)
        if not limits or float(limits[1]) <= len(case.x) / len(case.w) <= float(limits[2]):
            found.append(line[limits.end() if limits else 0 :].strip())
    return found


def time_case(case: workloads.Grouped, schedules: list[str], epilogue: str) -> dict[str, float]:
    def prepare(schedule: str) -> timing.Run | None:
        try:
            run = programs.product(case, epilogue, schedule)
            run()
        except tile_mlir.CompileError:
            return None
        return run

    with ThreadPoolExecutor() as pool:
        runs = {
            s: run for s, run in zip(schedules, pool.map(prepare, schedules), strict=True) if run
        }
    # Every schedule adds up in the same order, so all give the same bits.
    expected = runs[""]()
    for schedule, run in runs.items():
        if not torch.equal(run(), expected):
            print(f"DIFFERENT {case.name}: {schedule}")
    times = timing.microseconds([timing.capture(run) for run in runs.values()], 7)
    return dict(zip(runs, times, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("schedules", type=Path)
    parser.add_argument("--suite", default="grouped", choices=["grouped", "shapes"])
    parser.add_argument("--only", default="")
    parser.add_argument("--model", action="append", default=[], help="as in run.py")
    parser.add_argument("--tokens", nargs="+", type=int, default=workloads.TOKENS)
    parser.add_argument("--epilogue", default="", choices=["", "silu", "swiglu"])
    parser.add_argument("--csv", type=Path)
    args = parser.parse_args()
    lines = [line for line in args.schedules.read_text().splitlines() if line.strip()]

    rows, ratios = [], []
    torch.manual_seed(0)
    for case in getattr(workloads, args.suite)(workloads.models(args.model), args.tokens):
        if not re.search(args.only, case.name):
            continue
        times = time_case(case, schedules_for(lines, case), args.epilogue)
        best = min(times, key=times.__getitem__)
        ratios.append(times[""] / times[best])
        print(f"{case.name:28}{times['']:9.1f} us {ratios[-1]:5.2f}x  {best}", flush=True)
        rows += [[case.name, schedule, f"{us:.1f}"] for schedule, us in times.items()]
        if args.csv:
            with args.csv.open("w") as file:
                csv.writer(file).writerows([["case", "schedule", "us"], *rows])
    print(f"the default takes {statistics.geometric_mean(ratios):.3f}x the best schedule's time")


if __name__ == "__main__":
    main()
