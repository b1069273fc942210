"""Prints a suite's times side by side."""

import statistics

OURS = "tile"


class Table:
    """Rows appear as they are added, so a run that is cut short still shows them."""

    def __init__(self, suite: str, columns: list[str]) -> None:
        self.columns = [*columns, "floor"]
        self.rows: list[dict[str, float]] = []
        print()
        self._print(f"{suite} (us)", [*self.columns, "TFLOP/s", "error"])

    def add(self, case: str, times: dict[str, float], flop: int, error: float | None) -> None:
        """`times` may lack some columns. The rate and `error` are this project's."""
        self.rows.append(times)
        cells = [f"{times[name]:.1f}" if name in times else "-" for name in self.columns]
        rate = f"{flop / times[OURS] / 1e6:.0f}" if flop and OURS in times else "-"
        self._print(case, [*cells, rate, "-" if error is None else f"{error:.1e}"])

    def finish(self) -> None:
        self._print(
            "time over floor, geometric mean", [self._mean(name, "floor") for name in self.columns]
        )
        if OURS in self.columns:
            self._print(
                f"time over {OURS}, geometric mean",
                [self._mean(name, OURS) for name in self.columns],
            )

    def _mean(self, top: str, bottom: str) -> str:
        ratios = [row[top] / row[bottom] for row in self.rows if top in row and bottom in row]
        return f"{statistics.geometric_mean(ratios):.3f}" if ratios else "-"

    def _print(self, label: str, cells: list[str]) -> None:
        print(label.ljust(36) + "".join(cell.rjust(13) for cell in cells), flush=True)
