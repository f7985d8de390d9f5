"""Runs programs, and measures their memory and when they print."""
import os
import signal
import socket
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
Command = Sequence[str | Path]


class Failure(Exception):
    """A program failed, or gave a result that cannot be used."""


@dataclass
class Output:
    lines: list[tuple[float, str]]  # Each has the time at which it was printed.
    peak_mib: float
    ps_peak_mib: float = 0

    @property
    def text(self) -> str:
        return "".join(line for _, line in self.lines)


def free_addresses(count: int) -> list[str]:
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    addresses = [f"127.0.0.1:{listener.getsockname()[1]}" for listener in listeners]
    for listener in listeners:
        listener.close()
    return addresses


def start(command: Command, environment: dict[str, str], output: int) -> subprocess.Popen[str]:
    return subprocess.Popen(command, cwd=ROOT, env=os.environ | environment, text=True, errors="replace",
                            stdout=output, stderr=subprocess.STDOUT)


def reap(process: subprocess.Popen[str]) -> float:
    """Wait for a process, and return its peak memory in MiB.

    A child's peak starts at that of its parent. So this program must stay small, and leave all data to its children.
    """
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return usage.ru_maxrss / 1024


def run(command: Command, environment: dict[str, str] | None = None) -> Output:
    with start(command, environment or {}, subprocess.PIPE) as process:
        assert process.stdout is not None
        lines = [(time.perf_counter(), line) for line in process.stdout]
        output = Output(lines, reap(process))
    if process.returncode != 0:
        raise Failure(f"{' '.join(map(str, command))} failed:\n{output.text}")
    return output


def run_cluster(ps: Command, worker: Command, environment: dict[str, str] | None = None) -> Output:
    """Run a worker to its end, beside a ps."""
    server = start(ps, environment or {}, subprocess.DEVNULL)
    try:
        output = run(worker, environment)
    finally:
        # Popen.kill would reap a ps that has ended, and so lose its peak.
        os.kill(server.pid, signal.SIGKILL)
        ps_peak_mib = reap(server)
    return Output(output.lines, output.peak_mib, ps_peak_mib)
