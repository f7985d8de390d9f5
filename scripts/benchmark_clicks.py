"""Measure the click model: 26 columns of ids, a table of rows of 16, batches of 1024, and Adagrad.

data   writes made-up clicks to the folder, for the other two commands
speed  compares one process, and one worker with a ps, with PyTorch
scale  compares a table of 200,000 rows with one of 20 million, on two ps nodes

Run it with a Python that has PyTorch, on a machine that is otherwise idle. It prints JSON.
"""
import argparse
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

EXAMPLES, COLUMNS, IDS_IN_COLUMN = 500_000, 26, 400_000
ROWS = COLUMNS * IDS_IN_COLUMN
STEPS = 460  # This is just under one pass over the training data.
PEER = Path(__file__).parent / "peers" / "torch_clicks.py"


def write_data(folder: Path) -> None:
    """An id's chance is about one over its rank, and each id has a hidden effect on the odds of a click."""
    random = np.random.default_rng(1)
    ranks = (IDS_IN_COLUMN ** random.random((EXAMPLES, COLUMNS))).astype(np.int64) - 1
    ids = random.permutation(ROWS)[ranks + IDS_IN_COLUMN * np.arange(COLUMNS)]
    log_odds = random.normal(0, 0.3, ROWS)[ids].sum(1) - 1
    clicks = random.logistic(size=EXAMPLES) < log_odds
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(folder / "clicks.npz", ids=ids.astype(np.int32), clicks=clicks, rows=np.array(ROWS))
    header = ",".join([*(f"c{i}" for i in range(COLUMNS)), "click"])
    np.savetxt(folder / "clicks.csv", np.column_stack([ids, clicks]), "%d", ",", header=header, comments="")


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def train(arguments: argparse.Namespace, rows: int, servers: int, *flags: str) -> dict[str, Any]:
    """Run the job, and return its report with the peak memory of the process that trained."""
    job = [
        "--cuda", "-1", "--train", arguments.folder / "clicks.csv", "--label-column", "click", "--hash-buckets", rows,
        "--embedding-size", 16, "--hidden", 64, "--optimizer", "adagrad", "--learning-rate", 0.02,
        "--batch-size", 1024, "--steps", STEPS, "--validation-size", 20_000, *flags,
    ]
    hosts = ["--ps-hosts", ",".join(free_address() for _ in range(servers))]
    with ExitStack() as cleanup:
        log = cleanup.enter_context(tempfile.TemporaryFile("w+"))
        report = Path(cleanup.enter_context(tempfile.TemporaryDirectory()), "report.json")

        def start(*words: object) -> subprocess.Popen[bytes]:
            process = subprocess.Popen([arguments.trainer, *map(str, words)], stdout=log, stderr=log)
            cleanup.enter_context(process)
            cleanup.callback(process.kill)
            return process

        for index in range(servers):
            start(*hosts, "--job", "ps", "--index", index)
        role = [*hosts, "--job", "worker"] if servers else []
        _, status, usage = os.wait4(start(*role, *job, "--report", report).pid, 0)
        if status != 0:
            log.seek(0)
            sys.exit(f"the job failed:\n{log.read()}")
        return json.loads(report.read_text()) | {"peak_mib": usage.ru_maxrss / 1024}


def speed_round(arguments: argparse.Namespace) -> dict[str, float]:
    command = [sys.executable, "-B", PEER, arguments.folder / "clicks.npz", "--steps", str(STEPS)]
    peer = json.loads(subprocess.check_output(command).splitlines()[-1])
    figures = {"pytorch examples/s": peer["examples_per_s"], "pytorch log loss": peer["test_log_loss"]}
    for name, servers in ("one process", 0), ("through a ps", 1):
        report = train(arguments, ROWS, servers)
        figures[f"{name} examples/s"] = report["examples_per_second"]
        figures[f"{name} log loss"] = report["validation_loss"]
        figures[f"{name} times as fast"] = report["examples_per_second"] / peer["examples_per_s"]
    return figures


def scale_round(arguments: argparse.Namespace) -> dict[str, float]:
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        save = ["--save", str(Path(folder, "model.safetensors"))]
        small = train(arguments, 200_000, 2, *save)
        large = train(arguments, 20_000_000, 2, *save)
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
    parser.add_argument("command", choices=["data", "speed", "scale"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--trainer", default="trainer", help="the program")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    if arguments.command == "data":
        write_data(arguments.folder)
        return
    measure = speed_round if arguments.command == "speed" else scale_round
    rounds = [measure(arguments) for _ in range(arguments.rounds)]
    for name in rounds[0]:
        values = [round(figures[name], 3) for figures in rounds]
        print(json.dumps({"figure": name, "median": statistics.median(values), "range": [min(values), max(values)]}))


if __name__ == "__main__":
    main()
