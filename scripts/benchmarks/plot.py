"""Draw benchmark.py's ratios. usage: python -m benchmarks.plot RESULTS_FILE OUTPUT"""
import sys
from pathlib import Path
from statistics import median

from matplotlib import rcParams
from matplotlib.figure import Figure

from benchmarks.results import Results


def main() -> None:
    contests = Results.read(Path(sys.argv[1])).timed()[::-1]
    ratios = [contest.ratios() for contest in contests]
    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "trainer", "font.size": 9})
    figure = Figure(figsize=(8, 0.9 + 0.28 * len(contests)), layout="constrained")
    axes = figure.subplots()
    rows = range(len(contests))
    axes.hlines(rows, [min(r) for r in ratios], [max(r) for r in ratios], label="range")
    axes.plot([median(r) for r in ratios], rows, "o", label="median")
    axes.axvline(1, color="grey", linewidth=0.8)
    axes.set_xscale("log")
    axes.set_xticks([0.5, 1, 2, 5, 10, 20], ["0.5x", "1x", "2x", "5x", "10x", "20x"])
    axes.set_yticks(rows, [f"{contest.title} / {contest.mode.split(',')[0]}" for contest in contests])
    axes.set_xlabel("times as fast as the fastest peer")
    axes.grid(axis="y", alpha=0.2)
    axes.legend(loc="upper right")
    figure.savefig(sys.argv[2], metadata={"Date": None})


if __name__ == "__main__":
    main()
