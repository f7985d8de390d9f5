"""Measure how a cluster does on an ordinary network. Each command prints one JSON object.

The job is the wide model on Fashion-MNIST, with Adam at 0.001 on a cosine. Its nodes are real
processes in network namespaces, which needs root, ip, tc and taskset. Each worker has a core
of its own, and each ps is behind a shaped link. Flags after -- replace the default ones for
the exchange, which are --local-steps 48 --compress int8.
"""
import argparse
import json
import signal
import subprocess
import sys
from statistics import mean, median
from typing import Any

from network import Link
from runs import HERE, Cluster, Outcome, run_alone, run_anywhere, run_cluster, run_pytorch

WIDE = ["--hidden", "1024,1024", "--batch-size", "256", "--cuda", "-1", "--log-every", "0"]
ADAM = ["--optimizer", "adam", "--learning-rate", "0.001", "--schedule", "cosine"]
EXCHANGE = ["--local-steps", "48", "--compress", "int8"]
SIMULATOR = "./dist/internal/cluster/simulate"

Figures = dict[str, Any]


def wide_job(args: argparse.Namespace, epochs: float) -> list[str]:
    return [*WIDE, *ADAM, "--data-dir", args.data_dir, "--epochs", str(epochs)]


def cluster_of(args: argparse.Namespace) -> Cluster:
    return Cluster(args.workers, args.ps, Link(args.megabits, args.delay_ms))


def unit_batches(args: argparse.Namespace) -> int:
    """Return how many batches a worker computes between exchanges."""
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--local-steps", type=int, default=1)
    return parser.parse_known_args(args.exchange)[0].local_steps


def efficiency(args: argparse.Namespace) -> Figures:
    """the time of N lone processes that each do 1/N of the epochs, over that of N workers that do them all"""
    rounds: list[Figures] = []
    for _ in range(args.rounds):
        alone = run_alone(args.trainer, wide_job(args, args.epochs / args.workers), args.workers)
        together = run_cluster(args.trainer, wide_job(args, args.epochs) + args.exchange, cluster_of(args))
        rounds.append({
            "efficiency": alone.seconds / together.seconds,
            "alone_seconds": alone.seconds,
            "cluster_seconds": together.seconds,
            "chief": together.report,
        })
    return {"efficiency": median(one["efficiency"] for one in rounds), "each_round": rounds}


def accuracy(args: argparse.Namespace) -> Figures:
    """the test accuracy of a plain job and of clusters, which one process computes with the same bits"""
    ways = {"one process": []} | {f"{n} workers": [*args.exchange, "--replicas", str(n)] for n in args.replicas}
    figures = {}
    for name, flags in ways.items():
        job = wide_job(args, args.epochs) + flags
        reports = [run_anywhere(args.trainer, [*job, "--seed", str(seed)]).report for seed in args.seeds]
        accuracies = [report["test_accuracy"] for report in reports]
        figures[name] = {"mean": mean(accuracies), "each_seed": accuracies}
    return {"accuracy": figures}


def target(args: argparse.Namespace) -> Figures:
    """the time to a test accuracy, beside one process on one core, and PyTorch's DDP and local SGD"""
    local_steps = unit_batches(args)
    cluster = cluster_of(args)
    goal = ["--target-accuracy", str(args.accuracy)]
    job = wide_job(args, args.epochs) + goal

    # Every way scores after the same number of batches, which is two steps of the cluster's.
    lone_job = [*job, "--eval-every", str(2 * local_steps * args.workers)]
    cluster_job = [*job, *args.exchange, "--eval-every", "2"]
    torch_job = ["--data-dir", args.data_dir, "--epochs", str(args.epochs), *goal, "--eval-every", str(2 * local_steps)]
    outcomes = {
        "one process": run_alone(args.trainer, lone_job, 1),
        "cluster": run_cluster(args.trainer, cluster_job, cluster),
    }
    if args.python:
        outcomes["PyTorch DDP"] = run_pytorch(args.python, torch_job, cluster)
        local_job = [*torch_job, "--local-steps", str(local_steps)]
        outcomes["PyTorch local SGD"] = run_pytorch(args.python, local_job, cluster)
    return {
        name: {"seconds": outcome.seconds, "test_accuracy": outcome.report["test_accuracy"]}
        for name, outcome in outcomes.items()
    }


def compare(args: argparse.Namespace) -> Figures:
    """the steps a second of two builds, in turn; it adds only the flags after --"""
    job = [*WIDE, "--data-dir", args.data_dir, "--steps", str(args.steps), *args.exchange]

    def run(program: str) -> Outcome:
        if args.loopback:
            return run_anywhere(program, ["launch", "--ps", str(args.ps), "--workers", str(args.workers), *job])
        return run_cluster(program, job, cluster_of(args))

    ours = []
    theirs = []
    for _ in range(args.rounds):
        ours.append(run(args.trainer).report["steps_per_second"])
        theirs.append(run(args.other).report["steps_per_second"])
    ratios = [our / their for our, their in zip(ours, theirs)]
    return {"times_as_fast": median(ratios), "steps_per_second": ours, "other_steps_per_second": theirs}


def simulate(args: argparse.Namespace) -> Figures:
    """the efficiency of up to 64 workers in simulated time, and a small cluster both simulated and real"""
    batches = args.steps * unit_batches(args)
    job = [*WIDE, *ADAM, "--data-dir", args.data_dir]
    alone = run_alone(args.trainer, [*job, "--steps", str(batches)], args.workers)
    compute_seconds = alone.report["train_seconds"]
    real = run_cluster(args.trainer, [*job, "--sync", "--steps", str(args.steps), *args.exchange], cluster_of(args))

    def simulated_seconds(workers: int, ps: int, worker_megabits: float) -> float:
        flags = {
            "workers": workers, "ps": ps, "steps": args.steps, "batch-seconds": compute_seconds / batches,
            "ps-megabits": args.megabits, "worker-megabits": worker_megabits, "delay-ms": args.delay_ms,
        }
        command = ["go", "run", SIMULATOR, *(f"--{name}={value}" for name, value in flags.items()), *args.exchange]
        return float(subprocess.run(command, cwd=HERE.parent.parent, stdout=subprocess.PIPE, check=True).stdout)

    # Starting, reading the data and scoring take as long as they do in a lone process.
    other_seconds = alone.seconds - compute_seconds
    return {
        "check": {
            "real_seconds": real.seconds,
            "simulated_seconds": other_seconds + simulated_seconds(args.workers, args.ps, 0),
        },
        "simulated_efficiency": {
            f"{workers} workers": {
                f"{ps} ps": compute_seconds / simulated_seconds(workers, ps, args.megabits) for ps in [1, 2, 4, 8]
            }
            for workers in [8, 16, 32, 64]
        },
    }


def parse_args() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/scaling", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    parsers = {}
    for measure in [efficiency, accuracy, target, compare, simulate]:
        command = commands.add_parser(
            measure.__name__, help=measure.__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
        command.set_defaults(measure=measure)
        command.add_argument("trainer", help="the path of the program")
        command.add_argument("--data-dir", default="/usr/share/datasets/fashion-mnist", help="the four IDX files")
        parsers[measure] = command

    for measure in [efficiency, accuracy, target]:
        parsers[measure].add_argument("--epochs", type=float, default=16, help="by all workers together")
    for measure in [efficiency, target, compare, simulate]:
        parsers[measure].add_argument("--workers", type=int, default=2, help="how many")
        parsers[measure].add_argument("--ps", type=int, default=1, help="how many")
        parsers[measure].add_argument("--megabits", type=float, default=1000, help="each way; 0 is no limit")
        parsers[measure].add_argument("--delay-ms", type=float, default=0, help="added to a round trip")
    parsers[efficiency].add_argument("--rounds", type=int, default=1, help="to take the median of")
    parsers[accuracy].add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3], help="to take the mean of")
    parsers[accuracy].add_argument("--replicas", type=int, nargs="+", default=[2, 4], help="numbers of workers")
    parsers[target].add_argument("--accuracy", type=float, default=0.88, help="the one to reach")
    parsers[target].add_argument("--python", help="one that has torch; without it, PyTorch is left out")
    parsers[simulate].add_argument("--steps", type=int, default=40, help="of each job")
    parsers[compare].add_argument("other", help="the path of the other build")
    parsers[compare].add_argument("--rounds", type=int, default=5, help="to take the median of")
    parsers[compare].add_argument("--steps", type=int, default=100, help="of each run")
    parsers[compare].add_argument("--loopback", action="store_true", help="use launch, and no namespaces")

    words = sys.argv[1:]
    end = words.index("--") if "--" in words else len(words)
    args = parser.parse_args(words[:end])
    args.exchange = words[end + 1:]
    if end == len(words) and args.measure is not compare:
        args.exchange = EXCHANGE
    return args


def main() -> None:
    # Exiting by an exception ends the nodes and deletes the namespaces.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    args = parse_args()
    settings = {name: value for name, value in vars(args).items() if name != "measure"}
    print(json.dumps({"settings": settings, **args.measure(args)}, indent=2))


if __name__ == "__main__":
    main()
