"""Measure one epoch of MNIST and of ten times MNIST, from IDX, CSV and .npz files.

Usage: data_scaling.py TRAINER FOLDER

FOLDER gets 2 GB of data, which a later run uses again. The script prints the median CPU time and the
peak memory of each whole process, and fails if either grows faster than the data, or if the
formats' weights differ. It needs numpy, and GNU time as /usr/bin/time.
"""
import gzip
import subprocess
import sys
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

MNIST = Path(__file__).parent.parent / "datasets" / "mnist"
ROUNDS = 5  # in each, the two sizes run in turn
SOURCES = {"IDX": ("--data-dir", "."), "CSV": ("--train", "train.csv"), ".npz": ("--train", "train.npz")}


def read(name: str, header: int) -> np.ndarray:
    return np.frombuffer(gzip.decompress((MNIST / name).read_bytes()), np.uint8, offset=header)


def write(folder: Path, copies: int) -> None:
    images = read("train-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28)
    labels = read("train-labels-idx1-ubyte.gz", 8)
    folder.mkdir(parents=True, exist_ok=True)
    rows = np.column_stack([labels, images.reshape(-1, 784)])
    text = "".join(",".join(map(str, row.tolist())) + "\n" for row in rows)
    with open(folder / "train.csv", "w") as table:
        table.writelines([text] * copies)
    images, labels = np.tile(images, (copies, 1, 1)), np.tile(labels, copies)
    for name, array in [("train-images-idx3-ubyte", images), ("train-labels-idx1-ubyte", labels)]:
        with open(folder / name, "wb") as file:
            np.array([0x800 + array.ndim, *array.shape], ">u4").tofile(file)
            array.tofile(file)
    np.savez(folder / "train.npz", x_train=images, y_train=labels)


class Cost(NamedTuple):
    seconds: float  # of CPU
    mib: float  # at the peak
    weights: bytes


def measure(trainer: Path, folder: Path, source: tuple[str, str]) -> Cost:
    """Run under time, since a child of ours would start with our peak."""
    job = [*source, "--epochs", "1", "--cuda", "-1", "--threads", "1", "--save", "weights"]
    done = subprocess.run(["/usr/bin/time", "-f", "%U %S %M", trainer, *job], cwd=folder, capture_output=True, check=True)
    user, system, kib = map(float, done.stderr.split()[-3:])
    return Cost(user + system, kib / 1024, (folder / "weights").read_bytes())


def main() -> None:
    trainer, root = Path(sys.argv[1]).resolve(), Path(sys.argv[2])
    folders = [root / "1", root / "10"]
    for folder in folders:
        if not (folder / "train.npz").exists():
            write(folder, int(folder.name))
    print("| Format | CPU time, 1x | 10x | Growth | Peak memory, 1x | 10x | Growth |\n|---|---|---|---|---|---|---|")
    weights: set[tuple[bytes, bytes]] = set()
    growth = []
    for name, source in SOURCES.items():
        rounds = [[measure(trainer, folder, source) for folder in folders] for _ in range(ROUNDS)]
        time, time10 = (median(r[size].seconds for r in rounds) for size in (0, 1))
        peak, peak10 = (median(r[size].mib for r in rounds) for size in (0, 1))
        print(f"| {name} | {time:.2f} s | {time10:.2f} s | {time10 / time:.1f}x "
              f"| {peak:.0f} MiB | {peak10:.0f} MiB | {peak10 / peak:.1f}x |")
        weights |= {(small.weights, large.weights) for small, large in rounds}
        growth += [time10 / time, peak10 / peak]
    if len(weights) > 1:
        sys.exit("the formats gave different weights")
    if max(growth) > 11:  # a tenth is allowed for noise
        sys.exit("a cost grew faster than the data")


if __name__ == "__main__":
    main()
