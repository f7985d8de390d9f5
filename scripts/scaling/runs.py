"""Run a job as lone processes or as a cluster, and time it from start to exit."""
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from network import UNSHAPED, Link, Network

HERE = Path(__file__).parent
CORES = sorted(os.sched_getaffinity(0))
PORT = 2222


class Outcome(NamedTuple):
    seconds: float  # from the start of the first process to the exit of the last that trains
    report: dict[str, Any]  # of the first that trains


class Cluster(NamedTuple):
    workers: int
    ps: int
    link: Link  # Each ps is behind one. The workers' cables are not shaped.


def on_cores(cores: list[int]) -> list[str]:
    return ["taskset", "--cpu-list", ",".join(map(str, cores))]


def on_own_core(index: int) -> list[str]:
    if index >= len(CORES):
        sys.exit(f"each worker needs a core of its own, and there are {len(CORES)}")
    return on_cores([CORES[index]])


def time_together(trainers: list[list[str]], servers: list[list[str]]) -> float:
    """Run all the commands at once. If one fails, end the others and show its output."""
    commands = trainers + servers
    with ExitStack() as cleanup:
        started = time.monotonic()
        running = {}
        for command in commands:
            log = cleanup.enter_context(tempfile.TemporaryFile("w+"))
            process = cleanup.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
            cleanup.callback(process.kill)
            running[process] = log

        seconds = 0.0
        while running:
            time.sleep(0.02)
            for process in [process for process in running if process.poll() is not None]:
                log = running.pop(process)
                if process.returncode != 0:
                    log.seek(0)
                    sys.exit(f"{process.args!r} failed:\n{log.read()}")
                if process.args in trainers:
                    seconds = time.monotonic() - started
        return seconds


def run_with_report(trainers: list[list[str]], servers: list[list[str]]) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        first = [*trainers[0], "--report", str(report)]
        seconds = time_together([first, *trainers[1:]], servers)
        return Outcome(seconds, json.loads(report.read_text()))


def run_alone(program: str, job: list[str], copies: int) -> Outcome:
    """Run that many lone processes at once, each on a core of its own."""
    return run_with_report([[*on_own_core(i), program, *job, "--threads", "1"] for i in range(copies)], [])


def run_anywhere(program: str, job: list[str]) -> Outcome:
    """Run one command, which may use every core."""
    return run_with_report([[program, *job]], [])


def run_cluster(program: str, job: list[str], cluster: Cluster) -> Outcome:
    """Give each worker a core. The ps nodes get the other cores, or share them all if none is left."""
    with Network() as network:
        ps_hosts = [network.add_host(cluster.link) for _ in range(cluster.ps)]
        worker_hosts = [network.add_host(UNSHAPED) for _ in range(cluster.workers)]
        node = [
            program,
            "--ps-hosts", ",".join(f"{host.address}:{PORT}" for host in ps_hosts),
            "--worker-hosts", ",".join(host.address for host in worker_hosts),
        ]
        ps_cores = on_cores(CORES[cluster.workers:] or CORES)
        servers = [host.command(*ps_cores, *node, "--job", "ps", "--index", i) for i, host in enumerate(ps_hosts)]
        workers = [
            host.command(*on_own_core(i), *node, "--job", "worker", "--index", i, *job, "--threads", 1)
            for i, host in enumerate(worker_hosts)
        ]
        return run_with_report(workers, servers)


def run_pytorch(python: str, job: list[str], cluster: Cluster) -> Outcome:
    """PyTorch has no ps, so its first rank is behind the link."""
    with Network() as network:
        hosts = [network.add_host(UNSHAPED if rank else cluster.link) for rank in range(cluster.workers)]
        ranks = [
            host.command(
                *on_own_core(rank), "env", "GLOO_SOCKET_IFNAME=cable", f"PYTHONPATH={HERE.parent / 'peers'}",
                python, HERE / "torch_rank.py", *job,
                "--rank", rank, "--ranks", cluster.workers, "--first-rank", f"{hosts[0].address}:{PORT}")
            for rank, host in enumerate(hosts)
        ]
        return run_with_report(ranks, [])
