#!/usr/bin/env python3
"""Count the launches and the instructions of one training step on trainer's own CUDA kernels.

It runs their machine code with scripts/machine-code.sh, so it needs no GPU, and says nothing of time.
The data is made up. It exits 1 if a job misses one of its limits. It needs NumPy.
"""
import argparse
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
LAUNCH = re.compile(r"^LAUNCH (\S+) .* warp_instr +(\d+) .* ffma (\d+)$", re.MULTILINE)
# This matches the kernels of products and convolutions, with those that prepare or finish one.
# Attention's kernels also compute a softmax. They have their own rows, and are not counted as products.
PRODUCT = re.compile("matmul|product|conv")


@dataclass
class Job:
    package: str
    flags: str
    max_launches: int | None = None
    max_instructions: int | None = None
    min_multiply_add_share: float | None = None
    scores: bool = False  # whether it also scores the model after its step


JOBS = {
    "reference": Job("./cmd/trainer", "--train digits.npz --batch-size 128", max_launches=8),
    "lenet5": Job("./cmd/trainer", "--train digits.npz --model lenet5 --batch-size 128", max_instructions=60_000_000),
    "resnet20": Job(
        "./cmd/trainer",
        "--train pictures.npz --model resnet20 --momentum 0.9 --batch-size 8",
        min_multiply_add_share=0.5,
    ),
    "gpt": Job("./examples/gpt", "--train text.txt --batch-size 4", min_multiply_add_share=0.5, scores=True),
}


@dataclass
class Launch:
    kernel: str
    instructions: int
    multiply_adds: int


def write_data(folder: Path) -> None:
    """Write files with the shapes of MNIST and CIFAR-10, and a text with as many symbols as Tiny Shakespeare."""
    random = np.random.default_rng(0)
    labels = np.arange(128) % 10
    for name, shape in [("digits", (128, 28, 28)), ("pictures", (128, 32, 32, 3))]:
        np.savez(folder / name, x_train=random.integers(0, 256, shape, dtype=np.uint8), y_train=labels)
    symbols = random.permutation(np.arange(650) % 65)
    (folder / "text.txt").write_text("".join(chr(ord("0") + symbol) for symbol in symbols))


def trace_step(job: Job, arch: str, folder: Path) -> list[Launch]:
    program = folder / Path(job.package).name
    if not program.exists():
        subprocess.run(["scripts/build-gpu.sh", program, job.package], cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
    flags = ["--cuda", "0", "--steps", "1", *job.flags.split()]
    command = [f"{ROOT}/scripts/machine-code.sh", arch, str(program), *flags]
    settings = {"SASS_NORACE": "1", **os.environ, "SASS_TRACE": "1", "SASS_NOCUBLAS": "1"}
    run = subprocess.run(command, cwd=folder, env=settings, capture_output=True, text=True, check=False)
    launches = [Launch(kernel, int(issued), int(useful)) for kernel, issued, useful in LAUNCH.findall(run.stderr)]
    updates = [i for i, launch in enumerate(launches) if launch.kernel.startswith("update")]
    if run.returncode != 0 or not updates:
        sys.exit(f"{run.stdout}{run.stderr}{program.name} {job.flags} did not complete a step")
    return launches[: updates[-1] + 1] if job.scores else launches


def instructions(launches: list[Launch]) -> int:
    return sum(launch.instructions for launch in launches)


def multiply_add_share(launches: list[Launch]) -> float:
    return sum(launch.multiply_adds for launch in launches) / instructions(launches)


def products(launches: list[Launch]) -> list[Launch]:
    return [launch for launch in launches if PRODUCT.search(launch.kernel)]


def print_row(title: str, launches: list[Launch]) -> None:
    print(f"  {title:28} {len(launches):8} {instructions(launches):17,} {multiply_add_share(launches):13.1%}")


def print_table(launches: list[Launch]) -> None:
    print(f"  {'kernel':28} launches warp instructions multiply-adds")
    by_kernel: dict[str, list[Launch]] = {}
    for launch in launches:
        by_kernel.setdefault(launch.kernel, []).append(launch)
    for group in sorted(by_kernel.values(), key=instructions, reverse=True):
        print_row(group[0].kernel, group)
    print_row("products and convolutions", products(launches))
    print_row("the whole step", launches)


def missed_limits(job: Job, launches: list[Launch]) -> list[str]:
    missed = []
    if job.max_launches and len(launches) > job.max_launches:
        missed.append(f"it has {len(launches)} launches, and may have {job.max_launches}")
    if job.max_instructions and instructions(launches) > job.max_instructions:
        missed.append(f"it has {instructions(launches):,} warp instructions, and may have {job.max_instructions:,}")
    share = multiply_add_share(products(launches))
    if job.min_multiply_add_share and share < job.min_multiply_add_share:
        missed.append(f"its products are {share:.1%} multiply-adds, and must be {job.min_multiply_add_share:.0%}")
    return missed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", choices=["sm_75", "sm_80", "sm_90"], default="sm_90")
    parser.add_argument("--jobs", nargs="+", choices=list(JOBS), default=list(JOBS))
    args = parser.parse_args()

    missed = []
    with tempfile.TemporaryDirectory() as folder:
        write_data(Path(folder))
        for name in args.jobs:
            job = JOBS[name]
            print(f"{name} on {args.arch}: {job.flags}", flush=True)
            launches = trace_step(job, args.arch, Path(folder))
            print_table(launches)
            missed += [f"{name}: {limit}" for limit in missed_limits(job, launches)]
    if missed:
        sys.exit("\n".join(missed))


if __name__ == "__main__":
    main()
