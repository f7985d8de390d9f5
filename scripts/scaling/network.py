"""Make a network of hosts on one machine. Each host is a namespace, with a cable to one switch."""
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, Self

RELAY = Path(__file__).with_name("relay.py")


class Link(NamedTuple):
    megabits: float  # a second, in each direction; 0 is no limit
    delay_ms: float  # of a round trip


UNSHAPED = Link(0, 0)


class Host(NamedTuple):
    namespace: str
    address: str

    def command(self, *words: object) -> list[str]:
        """Return a command that runs on this host."""
        return ["ip", "netns", "exec", self.namespace, *map(str, words)]


def run(command: str) -> None:
    subprocess.run(command.split(), check=True)


def limit_rate(namespace: str, device: str, megabits: float) -> None:
    """Limit what a device sends. It may burst for a millisecond, and queues for 50."""
    burst_bytes = max(32_000, round(megabits * 125))
    run(f"tc -n {namespace} qdisc add dev {device} root tbf rate {megabits}mbit burst {burst_bytes} latency 50ms")


class Network:
    """A switch and its hosts, which are all deleted when the `with` block ends."""

    def __init__(self) -> None:
        self.cleanup = ExitStack()
        self.hosts = 0
        self.switch = self.add_namespace("switch")
        run(f"ip -n {self.switch} link add bridge up type bridge")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cleanup.close()

    def add_namespace(self, name: str) -> str:
        namespace = f"trainer-scaling-{os.getpid()}-{name}"
        run(f"ip netns add {namespace}")
        self.cleanup.callback(run, f"ip netns delete {namespace}")
        return namespace

    def add_host(self, link: Link) -> Host:
        """Add a host whose device is called cable."""
        self.hosts += 1
        host = Host(self.add_namespace(str(self.hosts)), f"192.0.2.{self.hosts}")
        port = f"port{self.hosts}"
        if link.delay_ms:
            self.start_relay(port, link.delay_ms)
        else:
            run(f"ip -n {self.switch} link add {port} type veth peer name cable")
        run(f"ip -n {self.switch} link set cable netns {host.namespace}")
        run(f"ip -n {self.switch} link set {port} master bridge up")
        run(f"ip -n {host.namespace} address add {host.address}/24 dev cable")
        run(f"ip -n {host.namespace} link set cable up")
        run(f"ip -n {host.namespace} link set lo up")
        if link.megabits:
            limit_rate(self.switch, port, link.megabits)
            limit_rate(host.namespace, "cable", link.megabits)
        return host

    def start_relay(self, port: str, delay_ms: float) -> None:
        one_way_seconds = delay_ms / 2000
        command = Host(self.switch, "").command(sys.executable, RELAY, port, "cable", one_way_seconds)
        relay = self.cleanup.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        self.cleanup.callback(relay.kill)
        if not (relay.stdout and relay.stdout.readline()):
            sys.exit("the relay could not make its devices; it needs /dev/net/tun")
