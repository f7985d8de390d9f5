"""Measure one epoch of MNIST and of ten times MNIST, from IDX, CSV and .npz files.

Usage: data_scaling.py TRAINER FOLDER

FOLDER gets 2 GB of data, which a later run uses again. The script prints the median CPU time and the
peak memory of each whole process, and fails if either grows faster than the data, or if the
formats' weights differ. It needs numpy, and GNU time as /usr/bin/time.
"""
import gzip
import resource
import subprocess
import sys
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

import numpy as np

MNIST = Path(__file__).parent.parent / "datasets" / "mnist"
ROUNDS = 5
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


def spent() -> float:
    """The CPU seconds of our children so far. GNU time would round them down to a hundredth."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(trainer: Path, folder: Path, source: tuple[str, str]) -> Cost:
    """Run under time, since a child of ours would start with our peak."""
    job = [*source, "--epochs", "1", "--cuda", "-1", "--threads", "1", "--save", "weights"]
    before = spent()
    done = subprocess.run(["/usr/bin/time", "-f", "%M", trainer, *job], cwd=folder, capture_output=True, check=True)
    return Cost(spent() - before, int(done.stderr.split()[-1]) / 1024, (folder / "weights").read_bytes())


def one_round(trainer: Path, root: Path, source: tuple[str, str]) -> tuple[list[Cost], Cost]:
    """Ten small runs surround the large one, so that both sizes meet a machine's slow spells for as long."""
    costs = [measure(trainer, root / size, source) for size in 5 * ["1"] + ["10"] + 5 * ["1"]]
    return costs[:5] + costs[6:], costs[5]


def main() -> None:
    trainer, root = Path(sys.argv[1]).resolve(), Path(sys.argv[2])
    for folder in [root / "1", root / "10"]:
        if not (folder / "train.npz").exists():
            write(folder, int(folder.name))
    print("| Format | CPU time, 1x | 10x | Growth | Peak memory, 1x | 10x | Growth |\n|---|---|---|---|---|---|---|")
    weights: set[tuple[bytes, bytes]] = set()
    growth = []
    for name, source in SOURCES.items():
        rounds = [one_round(trainer, root, source) for _ in range(ROUNDS)]
        seconds = [(mean(run.seconds for run in small), large.seconds) for small, large in rounds]
        mib = [(mean(run.mib for run in small), large.mib) for small, large in rounds]
        cells = [name]
        for pairs, form in [(seconds, "{:.2f} s"), (mib, "{:.0f} MiB")]:
            ratios = [large / small for small, large in pairs]
            growth.append(median(ratios))
            cells += [form.format(median(size)) for size in zip(*pairs)]
            cells.append(f"{growth[-1]:.1f}x ({min(ratios):.1f}-{max(ratios):.1f})")
        print("|", " | ".join(cells), "|", flush=True)
        weights |= {(run.weights, large.weights) for small, large in rounds for run in small}
    if len(weights) > 1:
        sys.exit("the formats gave different weights")
    if max(growth) > 11:  # a tenth is allowed for noise
        sys.exit("a cost grew faster than the data")


if __name__ == "__main__":
    main()
