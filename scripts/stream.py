"""Measure --stream: its memory and time on large files, and its accuracy on sorted ones.

    go build -o build/trainer ./cmd/trainer
    python3 scripts/stream.py size build/trainer SCRATCH_DIR [--megabytes 250 1000]
    python3 scripts/stream.py sorted build/trainer SCRATCH_DIR

It needs NumPy and Linux. The data is made up. Each run prints one line of JSON.
"""

import argparse
import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

import numpy as np
import numpy.typing as npt

Text: TypeAlias = npt.NDArray[np.uint8]  # the characters of some rows, all of one length
Integers: TypeAlias = npt.NDArray[np.int64]

ROWS_AT_ONCE = 50_000
CLICK_COLUMNS = 26
NUMBER_COLUMNS = 40


def digits(values: Integers, count: int, base: int = 10) -> Text:
    """Write each value with that many digits, along a new last axis."""
    alphabet = np.frombuffer(b"0123456789abcdef", np.uint8)
    return np.stack([alphabet[values // base**place % base] for place in reversed(range(count))], axis=-1)


def decimals(values: npt.NDArray[np.float64]) -> Text:
    """Write values that are about normal as 4.1234 is written, around 5."""
    text = digits((np.clip(values + 5, 0, 9.9) * 10_000).astype(np.int64), 5)
    return np.insert(text, 1, ord("."), axis=-1)


def rows_of(labels: Text, cells: Text) -> bytes:
    rows = len(labels)
    cells = np.insert(cells, 0, ord(","), axis=-1).reshape(rows, -1)
    return np.hstack([labels, cells, np.full((rows, 1), ord("\n"), np.uint8)]).tobytes()


def header(columns: int) -> bytes:
    return ",".join(["label"] + [f"c{i}" for i in range(columns)]).encode() + b"\n"


def number_rows(rng: np.random.Generator) -> bytes:
    x = rng.normal(size=(ROWS_AT_ONCE, NUMBER_COLUMNS))
    return rows_of(digits((x[:, 0] * x[:, 1] + x[:, 2] > 0).astype(np.int64), 1), decimals(x))


def click_rows(rng: np.random.Generator) -> bytes:
    """Each column has ten million ids of eight hex digits. An id's chance is about 1/rank."""
    ranks = (10_000_000 ** rng.random((ROWS_AT_ONCE, CLICK_COLUMNS))).astype(np.int64)
    ids = (ranks * CLICK_COLUMNS + np.arange(CLICK_COLUMNS)) * 2_654_435_761 % 2**32
    log_odds = ((ids >> 16) / 2**16 - 0.5).sum(axis=1) - 1
    return rows_of(digits((rng.logistic(size=ROWS_AT_ONCE) < log_odds).astype(np.int64), 1), digits(ids, 8, 16))


def write_table(path: Path, columns: int, rows: Callable[[np.random.Generator], bytes], megabytes: int) -> None:
    rng = np.random.default_rng(1)
    with path.open("wb") as out:
        out.write(header(columns))
        while out.tell() < megabytes * 1_000_000:
            out.write(rows(rng))


def write_classes(folder: Path, classes: int, rows: int) -> None:
    """Write overlapping clouds of points: sorted by class, shuffled, and some more to test on."""
    columns = 12
    rng = np.random.default_rng(1)
    centres = rng.normal(size=(classes, columns))
    in_order = np.arange(rows) * classes // rows
    files = {"sorted": in_order, "shuffled": rng.permutation(in_order), "test": rng.integers(classes, size=50_000)}
    spread = 1.8 if classes == 2 else 0.6
    for name, labels in files.items():
        with (folder / f"{name}.csv").open("wb") as out:
            out.write(header(columns))
            for part in np.array_split(labels, 1 + len(labels) // ROWS_AT_ONCE):
                x = centres[part] + spread * rng.normal(size=(len(part), columns))
                out.write(rows_of(digits(part, 4), decimals(x / 2)))


def apart(function: Callable[..., None], *arguments: object) -> None:
    """Call a function in another process. A child's peak memory starts from its parent's."""
    process = multiprocessing.Process(target=function, args=arguments)
    process.start()
    process.join()
    if process.exitcode != 0:
        sys.exit("could not write the data")


def train(trainer: Path, scratch: Path, flags: list[str], streamed: bool = True) -> dict[str, float]:
    """Train for one epoch, and return what it cost."""
    report = scratch / "report.json"
    command = [str(trainer.resolve()), "--cuda", "-1", "--epochs", "1", "--report", str(report)]
    if streamed:
        command += ["--stream", "--stream-cache", str(scratch / "cache")]
    started = time.monotonic()
    with (scratch / "log.txt").open("w") as log:
        process = subprocess.Popen([*command, *flags], stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit((scratch / "log.txt").read_text())
    result = json.loads(report.read_text())
    return {
        "seconds": round(time.monotonic() - started, 1),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_mib": round(usage.ru_maxrss / 1024),
        "examples_per_second": round(result["examples_per_second"]),
        "accuracy": result.get("test_accuracy") or result.get("validation_accuracy"),
    }


def measure_size(a: argparse.Namespace) -> None:
    kinds = {
        "numbers": (NUMBER_COLUMNS, number_rows, ["--hidden", "32"]),
        "clicks": (CLICK_COLUMNS, click_rows, a.click_flags.split()),
    }
    for kind in a.kinds:
        columns, rows, model = kinds[kind]
        for megabytes in a.megabytes:
            path = a.scratch / f"{kind}.csv"
            apart(write_table, path, columns, rows, megabytes)
            flags = ["--train", str(path), "--batch-size", "1024", "--validation-size", "50000"]
            flags += ["--optimizer", "adagrad", "--learning-rate", "0.05", *model]
            for cache in ["built", "reused"]:
                facts = {"data": kind, "megabytes": path.stat().st_size // 1_000_000, "cache": cache}
                print(json.dumps(facts | train(a.trainer, a.scratch, flags)), flush=True)
            path.unlink()
            shutil.rmtree(a.scratch / "cache")


def measure_sorted(a: argparse.Namespace) -> None:
    for classes in a.classes:
        apart(write_classes, a.scratch, classes, a.rows)
        for order, streamed in [("sorted", True), ("shuffled", True), ("shuffled", False)]:
            for seed in range(1, a.seeds + 1):
                flags = ["--train", str(a.scratch / f"{order}.csv"), "--test", str(a.scratch / "test.csv")]
                flags += ["--hidden", "0", "--optimizer", "adam", "--schedule", "cosine", "--batch-size", "256"]
                flags += ["--learning-rate", "0.03", "--seed", str(seed)]
                accuracy = train(a.trainer, a.scratch, flags, streamed)["accuracy"]
                facts = {"classes": classes, "file": order, "stream": streamed, "seed": seed, "accuracy": accuracy}
                print(json.dumps(facts), flush=True)
        shutil.rmtree(a.scratch / "cache")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=["size", "sorted"])
    parser.add_argument("trainer", type=Path)
    parser.add_argument("scratch", type=Path, help="a folder with room for four times the largest file")
    parser.add_argument("--megabytes", type=int, nargs="+", default=[250, 1000])
    parser.add_argument("--kinds", nargs="+", choices=["numbers", "clicks"], default=["numbers", "clicks"])
    parser.add_argument("--click-flags", default="--model fm --embedding-size 16 --hash-buckets 100000")
    parser.add_argument("--classes", type=int, nargs="+", default=[2, 1000])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--seeds", type=int, default=2)
    a = parser.parse_args()
    a.scratch.mkdir(parents=True, exist_ok=True)
    if a.measure == "size":
        measure_size(a)
    else:
        measure_sorted(a)


if __name__ == "__main__":
    main()
