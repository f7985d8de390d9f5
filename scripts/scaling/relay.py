"""Join two new TAP devices by a wire that delays every frame.

Usage: relay.py DEVICE DEVICE SECONDS

It stands in for tc's netem, which not every kernel has. TCP sees the delay, as it would not
through a proxy. The devices pass segments of up to 64 KiB whole, so a gigabit costs little.
"""
import fcntl
import os
import select
import struct
import sys
import time
from collections import deque
from contextlib import suppress
from typing import NamedTuple

# These are from linux/if_tun.h.
TUNSETIFF = 0x400454CA
TUNSETOFFLOAD = 0x400454D0
IFF_TAP = 0x0002
IFF_NO_PI = 0x1000
IFF_VNET_HDR = 0x4000
TUN_F_CSUM = 0x01
TUN_F_TSO4 = 0x02

LARGEST_FRAME = 1 << 17


class Frame(NamedTuple):
    due: float
    to: int
    data: bytes


def create_device(name: str) -> int:
    device = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH22x", name.encode(), IFF_TAP | IFF_NO_PI | IFF_VNET_HDR))
    fcntl.ioctl(device, TUNSETOFFLOAD, TUN_F_CSUM | TUN_F_TSO4)
    return device


def relay(one: int, other: int, delay: float) -> None:
    opposite = {one: other, other: one}
    on_the_wire: deque[Frame] = deque()
    while True:
        timeout = max(0, on_the_wire[0].due - time.monotonic()) if on_the_wire else None
        readable, _, _ = select.select([one, other], [], [], timeout)
        for device in readable:
            on_the_wire.append(Frame(time.monotonic() + delay, opposite[device], os.read(device, LARGEST_FRAME)))
        while on_the_wire and on_the_wire[0].due <= time.monotonic():
            frame = on_the_wire.popleft()
            with suppress(OSError):  # A device that is not up yet loses the frame.
                os.write(frame.to, frame.data)


def main() -> None:
    one = create_device(sys.argv[1])
    other = create_device(sys.argv[2])
    print("ready", flush=True)
    relay(one, other, float(sys.argv[3]))


if __name__ == "__main__":
    main()
