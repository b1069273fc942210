"""How calls are checked and timed."""

import functools
import statistics
import time
from collections.abc import Callable, Sequence

import torch
import workloads

Run = Callable[[], torch.Tensor]
Launch = Callable[[], object]
MAX_ERROR = 1e-2


@functools.cache
def l2_evictor() -> torch.Tensor:
    return torch.ones(32 << 20, device="cuda")


def capture(run: Run) -> Launch:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        run()
    return graph.replay


def microseconds(launches: Sequence[Launch], rounds: int) -> list[float]:
    """The median of each launch's times. They take turns, and each starts with a cold L2."""
    events = [
        [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(rounds)]
        for _ in launches
    ]
    for turn in range(rounds):
        for step in range(len(launches)):
            i = (turn + step) % len(launches)
            l2_evictor().sum()
            events[i][turn][0].record()
            launches[i]()
            events[i][turn][1].record()
    torch.cuda.synchronize()
    return [
        statistics.median(1e3 * start.elapsed_time(end) for start, end in pairs) for pairs in events
    ]


def fastest(
    runs: list[Run], reference: torch.Tensor, max_error: float = MAX_ERROR
) -> tuple[Launch, float]:
    """The graph of the fastest run, and the worst relative error of any."""
    worst = 0.0
    for run in runs:
        result = getattr(run, "unpack", lambda out: out)(run())
        error = float(torch.dist(result.float(), reference) / reference.norm())
        if not error < max_error:
            raise ArithmeticError(f"relative error {error}")
        worst = max(worst, error)
    graphs = [capture(run) for run in runs]
    times = microseconds(graphs, 3)
    return graphs[times.index(min(times))], worst


def ceilings() -> tuple[float, float]:
    """FLOP and bytes per microsecond of a large cuBLAS product and a large streaming kernel."""
    a, source = workloads.randn(8192, 8192), workloads.randn(1 << 29)
    product, copy = (lambda: a @ a.T), source.neg
    product()
    product_us, copy_us = microseconds([capture(product), capture(copy)], 9)
    return 2 * 8192**3 / product_us, 2 * source.nbytes / copy_us


def host_microseconds(run: Run) -> float:
    """The wall time of a warm eager call, in batches that are too short to fill the queue."""
    batches = []
    for _ in range(21):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(40):
            run()
        batches.append(1e6 * (time.perf_counter() - start) / 40)
    return statistics.median(batches)


def peak_mebibytes(run: Run) -> float:
    """The most memory that a call holds at once, besides its arguments."""
    run()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    run()
    return (torch.cuda.max_memory_allocated() - before) / 2**20
