"""Checks and times this project beside its peers on one GPU, and prints a table for each suite.

    python bench/run.py grouped silu [--only REGEX] [--tokens 1 512]
    python bench/run.py grouped --only up/512 --contenders tile \\
        --schedule "tile = [64, 128, 64]" --schedule "tile = [128, 128, 64]"

A contender is a module in contenders/ whose function of a suite's name yields callables for a case;
its fastest one counts. A time is the median of CUDA-graph replays with a cold L2, taken in turns.
Instead, `host` gives the wall time of a warm eager call, and `memory` the most that a call takes.
"""

import argparse
import csv
import importlib
import importlib.util
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import forms
import programs
import timing
import torch
import workloads
from table import OURS, Table

SUITES = ["grouped", "fused", "shapes", "silu", "silu_and_mul", "fp8", "layer", "train"]
SUITES += ["fp8_layer", "forms", "host", "memory"]
RECORDED = "deepgemm*"
Contender = Callable[[Any], Iterable[timing.Run]]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("suites", nargs="+", choices=SUITES)
    parser.add_argument(
        "--contenders",
        nargs="+",
        default=[OURS, "tile_bare", "tile_bf16", "pytorch", "fused_triton", "deepgemm"],
    )
    parser.add_argument("--only", default="", help="time the cases whose name matches")
    parser.add_argument(
        "--model", action="append", default=[], help="NAME=EXPERTS,TOP_K,HIDDEN,INTERMEDIATE[,SKEW]"
    )
    parser.add_argument("--tokens", nargs="+", type=int, default=workloads.TOKENS)
    parser.add_argument(
        "--schedule",
        action="append",
        default=[],
        help="also time products with these fields of #tile.schedule",
    )
    parser.add_argument("--csv", type=Path, help="also write every time to this file")
    return parser.parse_args()


def recorded_times(suite: str) -> dict[str, float]:
    """DeepGEMM's times in h100.csv, by case."""
    with (Path(__file__).parent / "h100.csv").open() as file:
        rows = csv.DictReader(line for line in file if not line.startswith("#"))
        return {
            row["case"]: float(row["us"])
            for row in rows
            if (row["suite"], row["contender"]) == (suite, "deepgemm")
        }


def with_schedule(schedule: str) -> Contender:
    return lambda case: [programs.product(case, getattr(case, "epilogue", ""), schedule)]


class Benchmark:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self.models = workloads.models(args.model)
        names = list(args.contenders)
        gpu = torch.cuda.get_device_name()
        self.use_recorded = False
        if "deepgemm" in names and not importlib.util.find_spec("deep_gemm"):
            names.remove("deepgemm")
            self.use_recorded = "H100" in gpu and not args.model
        self.modules = {name: importlib.import_module(f"contenders.{name}") for name in names}
        self.flop_rate, self.byte_rate = timing.ceilings()
        self.records: list[list[object]] = []
        self.failed = False
        print(f"{gpu}: {self.flop_rate / 1e6:.0f} TFLOP/s, {self.byte_rate / 1e6:.2f} TB/s")
        if self.use_recorded:
            print(f"{RECORDED}: not installed, so these are the times in h100.csv")
        for number, schedule in enumerate(args.schedule):
            print(f"schedule{number}: {schedule}")

    def contenders(self, suite: str) -> dict[str, Contender]:
        found = {
            name: getattr(module, suite)
            for name, module in self.modules.items()
            if hasattr(module, suite)
        }
        if suite in ("grouped", "fused", "shapes", "fp8"):
            for number, schedule in enumerate(self.args.schedule):
                found[f"schedule{number}"] = with_schedule(schedule)
        return found

    def measure(
        self, case: Any, contenders: dict[str, Contender]
    ) -> tuple[dict[str, float], dict[str, float]]:
        """Times and errors by contender. One that fails is reported, and the others go on."""
        reference, max_error = case.reference(), getattr(case, "max_error", timing.MAX_ERROR)
        # The runs stay alive, because they own tensors that the graphs read.
        runs, graphs, errors = {}, {}, {}
        for name, contender in contenders.items():
            try:
                runs[name] = list(contender(case))
                if runs[name]:
                    graphs[name], errors[name] = timing.fastest(runs[name], reference, max_error)
            except (ArithmeticError, RuntimeError) as error:
                print(f"FAILED {case.name}, {name}: {error}", flush=True)
                self.failed = True
        times = timing.microseconds(list(graphs.values()), 15)
        return dict(zip(graphs, times, strict=True)), errors

    def run_suite(self, suite: str) -> None:
        contenders = self.contenders(suite)
        recorded = recorded_times(suite) if self.use_recorded else {}
        table = Table(suite, [*contenders, *([RECORDED] if recorded else [])])
        torch.manual_seed(0)
        cases = forms.cases if suite == "forms" else getattr(workloads, suite)
        for case in cases(self.models, self.args.tokens):
            if not re.search(self.args.only, case.name):
                continue
            times, errors = self.measure(case, contenders)
            flop, size = case.work()
            rate = self.flop_rate * (2 if "fp8" in suite else getattr(case, "relative_rate", 1))
            floor = max(flop / rate, size / self.byte_rate)
            for name, us in times.items():
                cells = [
                    f"{us:.1f}",
                    f"{floor:.1f}",
                    f"{flop / us / 1e6:.0f}",
                    f"{errors[name]:.1e}",
                ]
                self.records.append([suite, case.name, name, *cells])
            if case.name in recorded:
                times[RECORDED] = recorded[case.name]
            table.add(case.name, {**times, "floor": floor}, flop, errors.get(OURS))
        table.finish()

    def probe(
        self, what: str, suites: list[str], tokens: int, measure: Callable[[timing.Run], float]
    ) -> None:
        """Prints one figure for each contender, on the last case of each suite."""
        model = "qwen3-30b-a3b"
        for suite in suites:
            *_, case = getattr(workloads, suite)({model: workloads.MODELS[model]}, (tokens,))
            print(f"\n{what}, {suite} {case.name}")
            for name, contender in self.contenders(suite).items():
                print(f"{name}: {measure(next(iter(contender(case)))):.1f}", flush=True)

    def write_csv(self, path: Path) -> None:
        header = ["suite", "case", "contender", "us", "floor_us", "tflops", "error"]
        with path.open("w") as file:
            csv.writer(file, lineterminator="\n").writerows([header, *self.records])


def main() -> int:
    args = parse_arguments()
    benchmark = Benchmark(args)
    for suite in args.suites:
        if suite == "host":
            benchmark.probe("host time (us)", ["grouped", "layer"], 32, timing.host_microseconds)
        elif suite == "memory":
            benchmark.probe("peak memory (MiB)", ["layer", "train"], 16384, timing.peak_mebibytes)
        else:
            benchmark.run_suite(suite)
        if args.csv:
            benchmark.write_csv(args.csv)
    return int(benchmark.failed)


if __name__ == "__main__":
    sys.exit(main())
