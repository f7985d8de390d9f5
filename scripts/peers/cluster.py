"""Start child processes on loopback, record their output with times, and always reap them."""
import os
import random
import re
import signal
import socket
import subprocess
import threading
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Self

HERE = Path(__file__).parent


def free_ports(count: int) -> int:
    """Return the first of `count` consecutive unused ports below the ephemeral range."""
    while True:
        first = random.randrange(24000, 32000)
        try:
            with ExitStack() as stack:
                for port in range(first, first + count):
                    stack.enter_context(socket.socket()).bind(("127.0.0.1", port))
            return first
        except OSError:
            continue


class Child:
    """A process that is killed, if it still runs, when its `with` block ends."""

    def __init__(self, argv: list[object], env: dict[str, str] | None = None) -> None:
        self.lines: list[tuple[float, str]] = []
        self.started, self.ended = time.monotonic(), 0.0
        self.code: int | None = None
        self.peak_mib = 0.0
        self.process = subprocess.Popen(
            [str(word) for word in argv], env={**os.environ, **(env or {})}, text=True,
            errors="replace", stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.reader = threading.Thread(target=self._follow, daemon=True)
        self.reader.start()

    def _follow(self) -> None:
        assert self.process.stdout is not None
        for line in self.process.stdout:
            self.lines.append((time.monotonic(), line.rstrip()))
        _, status, usage = os.wait4(self.process.pid, 0)
        self.ended, self.peak_mib = time.monotonic(), usage.ru_maxrss / 1024
        self.code = self.process.returncode = os.waitstatus_to_exitcode(status)

    def wait(self, seconds: float) -> int | None:
        self.reader.join(seconds)
        return self.code

    def expect(self, pattern: str, seconds: float = 30, after: float = 0) -> str | None:
        """Return the first matching line printed later than `after`, or None on time-out or exit."""
        deadline = time.monotonic() + seconds
        while True:
            over = self.code is not None or time.monotonic() > deadline
            hit = next((s for t, s in self.lines if t > after and re.search(pattern, s)), None)
            if hit or over:
                return hit
            time.sleep(0.1)

    def send(self, sig: int) -> None:
        if self.code is None:
            os.kill(self.process.pid, sig)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.send(signal.SIGKILL)
        self.wait(10)
