"""Compare trainer --auto with scikit-learn's MLP and boosted trees, on public tables.

Usage: compare.py TRAINER FOLDER [NAME...]

FOLDER holds the tables that export_tables.R writes. Each is split several times, with a fifth
of its rows for testing. The three programs take turns on each split, and the script prints the mean
of their scores and the median of their times. It needs pandas and scikit-learn.
"""
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean, median, stdev
from typing import NamedTuple

import sklearn_table


class Table(NamedTuple):
    label: str
    regress: bool
    splits: int


TABLES = {
    "adult": Table("income", False, 3),
    "california": Table("median_house_value", True, 3),
    "diamonds": Table("price", True, 3),
    "penguins": Table("species", False, 5),
    "Sacramento": Table("price", True, 5),
    "concrete": Table("compressive_strength", True, 5),
    "ames": Table("Sale_Price", True, 5),
    "credit_data": Table("Status", False, 5),
    "mlc_churn": Table("churn", False, 5),
}
PROGRAMS = ["trainer", "mlp", "trees"]


def split(lines: list[str], seed: int, train: Path, test: Path) -> None:
    """Leave every line as it is, so that each program reads the file that R wrote."""
    header, *rows = lines
    random.Random(seed).shuffle(rows)
    tested = len(rows) // 5
    test.write_text("".join([header, *rows[:tested]]))
    train.write_text("".join([header, *rows[tested:]]))


def run_trainer(trainer: Path, train: Path, test: Path, table: Table) -> tuple[float, float]:
    """Return the score, and the seconds of the whole process."""
    report = train.with_name("report.json")
    flags = ["--train", train, "--test", test, "--label-column", table.label, "--auto", "--cuda", "-1"]
    started = time.perf_counter()
    subprocess.run([str(word) for word in [trainer, *flags, "--report", report]], capture_output=True, check=True)
    seconds = time.perf_counter() - started
    return json.loads(report.read_text())["test_rmse" if table.regress else "test_accuracy"], seconds


def measure(trainer: Path, lines: list[str], table: Table) -> dict[str, list[tuple[float, float]]]:
    results: dict[str, list[tuple[float, float]]] = {program: [] for program in PROGRAMS}
    with tempfile.TemporaryDirectory() as folder:
        train, test = Path(folder, "train.csv"), Path(folder, "test.csv")
        for seed in range(table.splits):
            split(lines, seed, train, test)
            results["trainer"].append(run_trainer(trainer, train, test, table))
            for peer in PROGRAMS[1:]:
                results[peer].append(sklearn_table.score(peer, train, test, table.label, table.regress))
    return results


def format_score(score: float, table: Table) -> str:
    if not table.regress:
        return f"{100 * score:.1f}%"
    return f"{score:,.0f}" if score >= 100 else f"{score:.2f}"


def format_gain(ours: list[float], theirs: list[float], table: Table) -> str:
    """Give how much better trainer is than the MLP, with the standard error over the splits."""
    if table.regress:
        gains, unit = [100 * (1 - a / b) for a, b in zip(ours, theirs)], "%"
    else:
        gains, unit = [100 * (a - b) for a, b in zip(ours, theirs)], " points"
    return f"{mean(gains):+.1f} ± {stdev(gains) / len(gains) ** 0.5:.1f}{unit}"


def main() -> None:
    trainer, folder = Path(sys.argv[1]).resolve(), Path(sys.argv[2])
    print("| Table | Rows | trainer | MLP | Trees | Gain over the MLP | Seconds: trainer, MLP, trees |")
    print("|---|---|---|---|---|---|---|")
    for name in sys.argv[3:] or TABLES:
        table = TABLES[name]
        lines = (folder / f"{name}.csv").read_text().splitlines(keepends=True)
        results = measure(trainer, lines, table)
        scores = {program: [score for score, _ in runs] for program, runs in results.items()}
        cells = [name, f"{len(lines) - 1:,}"]
        cells += [format_score(mean(scores[program]), table) for program in PROGRAMS]
        cells.append(format_gain(scores["trainer"], scores["mlp"], table))
        cells.append(", ".join(f"{median(seconds for _, seconds in results[program]):.1f}" for program in PROGRAMS))
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
