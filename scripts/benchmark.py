"""Run trainer, TensorFlow and PyTorch in turn on the same jobs, and print medians and ratios.

The peers need an environment each. With micromamba:

    micromamba create -p build/tf -c conda-forge tensorflow-cpu=2.19.1
    micromamba create -p build/torch -c conda-forge pytorch-cpu numpy safetensors
"""
import argparse
import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median

ROOT = Path(__file__).resolve().parent.parent
PEERS = ROOT / "scripts/peers"
MNIST = ROOT / "datasets/mnist"

Command = list[str | Path]


@dataclass(frozen=True)
class Contest:
    name: str
    ours: list[str]
    peer: str
    variants: list[Command]  # the peer is credited with the one whose median is best


def contests(tf_python: Path, torch_python: Path) -> list[Contest]:
    def torch(*flags: str) -> Command:
        return [torch_python, PEERS / "torch_peer.py", MNIST, *flags]

    def tensorflow(*flags: str) -> Command:
        return [tf_python, PEERS / "tf_job.py", MNIST, *flags]

    wide = ["--hidden", "1024,1024", "--batch-size", "256", "--steps", "200"]
    peer_wide = ["--hidden", "1024", "1024", "--batch", "256", "--steps", "200", "--warmup", "10"]
    return [
        Contest("reference, one process", [], "PyTorch", [torch("--threads", n) for n in "12"]),
        Contest("reference, 1 ps + 1 worker", ["launch"], "TensorFlow", [tensorflow()]),
        Contest("reference, sync, 1 ps + 2 workers", ["launch", "--workers", "2", "--sync"],
                "PyTorch DDP", [torch("--procs", "2")]),
        Contest("wide, one process", wide, "PyTorch", [torch("--threads", "2", *peer_wide)]),
        Contest("wide, 1 ps + 1 worker", ["launch", *wide], "TensorFlow", [tensorflow(*peer_wide)]),
        Contest("LeNet-5, one process", ["--model", "lenet5", "--steps", "300"], "PyTorch",
                [torch("--lenet5", "--threads", "2", "--steps", "300", *more) for more in ([], ["--channels-last"])]),
    ]


def run(command: Command) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False, cwd=ROOT)
    if done.returncode:
        raise SystemExit(f"{command} failed:\n{done.stderr}")
    return done.stdout


def spread(values: list[float], digits: int) -> str:
    return f"{median(values):.{digits}f} ({min(values):.{digits}f}-{max(values):.{digits}f})"


def measure(contest: Contest, trainer: Path, rounds: int) -> str:
    report = trainer.with_name("report.json")
    ours: list[float] = []
    variants: list[list[float]] = [[] for _ in contest.variants]
    for _ in range(rounds):
        run([trainer, *contest.ours, "--cuda", "-1", "--report", report])
        ours.append(json.loads(report.read_text())["steps_per_second"])
        for rates, command in zip(variants, contest.variants, strict=True):
            rates.append(json.loads(run(command).splitlines()[-1])["steps_per_s"])
    theirs = max(variants, key=median)
    ratios = [a / b for a, b in zip(ours, theirs, strict=True)]
    return f"| {contest.name} | {spread(ours, 0)} | {contest.peer} | {spread(theirs, 0)} | {spread(ratios, 2)} |"


def main() -> None:
    p = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    p.add_argument("--tf-python", type=Path, default=ROOT / "build/tf/bin/python")
    p.add_argument("--torch-python", type=Path, default=ROOT / "build/torch/bin/python")
    p.add_argument("--rounds", type=int, default=5)
    p.add_argument("--only", default="", help="run the rows whose name contains this")
    a = p.parse_args()
    for python in (a.tf_python, a.torch_python):
        if not python.exists():
            p.error(f"{python} does not exist; see --help")
    with tempfile.TemporaryDirectory() as folder:
        trainer = Path(folder) / "trainer"
        run(["go", "build", "-o", trainer, "./cmd/trainer"])
        print("| Job | trainer, steps/s | Peer | Peer, steps/s | Ratio |\n|---|---|---|---|---|")
        for contest in contests(a.tf_python.absolute(), a.torch_python.absolute()):
            if a.only in contest.name:
                print(measure(contest, trainer, a.rounds), flush=True)


if __name__ == "__main__":
    main()
