"""Draws the README's chart from results.csv.

python bench/chart.py docs/speed.svg
"""

import csv
import statistics
import sys
from pathlib import Path

import matplotlib.pyplot as plt

SUITES = {"grouped": "Product", "fp8": "fp8 product", "layer": "Layer", "train": "Training"}
PEERS = {"pytorch": "PyTorch", "fused_triton": "Triton", "deepgemm": "DeepGEMM"}


def times(suite: str, contender: str) -> dict[str, float]:
    with (Path(__file__).parent / "results.csv").open() as file:
        rows = csv.DictReader(file)
        wanted = (row for row in rows if (row["suite"], row["contender"]) == (suite, contender))
        return {row["case"]: float(row["us"]) for row in wanted}


def main() -> None:
    speeds = {}
    for suite, title in SUITES.items():
        ours = times(suite, "tile")
        for peer, name in PEERS.items():
            if theirs := times(suite, peer):
                ratios = (theirs[case] / ours[case] for case in ours)
                speeds[f"{title}, over {name}"] = statistics.geometric_mean(ratios)

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tile"})
    figure, axes = plt.subplots(figsize=(7, 2.8), layout="constrained")
    axes.bar_label(axes.barh(list(speeds), list(speeds.values())), fmt="%.2fx", padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.set(xlabel="Speed on an H100, where the peer is 1", xlim=(0, 1.8))
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(sys.argv[1], metadata={"Date": None})


if __name__ == "__main__":
    main()
