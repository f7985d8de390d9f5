"""Measure how the click model scales, from a table of 200,000 rows to one of 20 million, on two ps nodes.

data   writes made-up clicks to the folder
scale  trains on them, and prints JSON

It needs NumPy, and a machine that is otherwise idle. scripts/benchmark.py compares the same model with PyTorch.
"""
import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from benchmarks import clicks
from benchmarks.processes import free_addresses

EXAMPLES = 500_000
STEPS = 460  # This is just under one pass over the training data.
SERVERS = 2


def train(arguments: argparse.Namespace, rows: int, *flags: str) -> dict[str, Any]:
    """Run the job, and return its report with the peak memory of the process that trained."""
    job = [
        "--cuda", "-1", "--train", arguments.folder / "clicks.csv", "--label-column", "click", "--hash-buckets", rows,
        "--embedding-size", 16, "--hidden", 64, "--optimizer", "adagrad", "--learning-rate", 0.02,
        "--batch-size", 1024, "--steps", STEPS, "--validation-size", 20_000, *flags,
    ]
    hosts = ["--ps-hosts", ",".join(free_addresses(SERVERS))]
    with ExitStack() as cleanup:
        log = cleanup.enter_context(tempfile.TemporaryFile("w+"))
        report = Path(cleanup.enter_context(tempfile.TemporaryDirectory()), "report.json")

        def start(*words: object) -> subprocess.Popen[bytes]:
            process = subprocess.Popen([arguments.trainer, *map(str, words)], stdout=log, stderr=log)
            cleanup.enter_context(process)
            cleanup.callback(process.kill)
            return process

        for index in range(SERVERS):
            start(*hosts, "--job", "ps", "--index", index)
        _, status, usage = os.wait4(start(*hosts, "--job", "worker", *job, "--report", report).pid, 0)
        if status != 0:
            log.seek(0)
            sys.exit(f"the job failed:\n{log.read()}")
        return json.loads(report.read_text()) | {"peak_mib": usage.ru_maxrss / 1024}


def scale_round(arguments: argparse.Namespace) -> dict[str, float]:
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        save = ["--save", str(Path(folder, "model.safetensors"))]
        small = train(arguments, 200_000, *save)
        large = train(arguments, 20_000_000, *save)
    return {
        "small chief MiB": small["peak_mib"],
        "large chief MiB": large["peak_mib"],
        "growth MiB": large["peak_mib"] - small["peak_mib"],
        "small examples/s": small["examples_per_second"],
        "large examples/s": large["examples_per_second"],
        "share of the rate": large["examples_per_second"] / small["examples_per_second"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("command", choices=["data", "scale"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--trainer", default="trainer", help="the program")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    if arguments.command == "data":
        arguments.folder.mkdir(parents=True, exist_ok=True)
        clicks.write_csv(arguments.folder / "clicks.csv", *clicks.make(EXAMPLES))
        return
    rounds = [scale_round(arguments) for _ in range(arguments.rounds)]
    for name in rounds[0]:
        values = [round(figures[name], 3) for figures in rounds]
        print(json.dumps({"figure": name, "median": statistics.median(values), "range": [min(values), max(values)]}))


if __name__ == "__main__":
    main()
