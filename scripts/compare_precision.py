"""Train in float32 and in bf16 with three seeds, and say whether bf16 does as well.

It compares the wide model's accuracy on Fashion-MNIST, and the GPT's validation loss. bf16 passes if its mean is
no worse than float32's by more than the range of float32's seeds. Nothing is timed, so the machine may be busy.
Each run leaves its report in the folder, and one that has a report is not repeated.
"""
import argparse
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

ROOT = Path(__file__).resolve().parent.parent
SEEDS = (1, 2, 3)


@dataclass(frozen=True)
class Job:
    name: str
    package: str
    flags: list[str]
    score: str
    higher_is_better: bool


def jobs(a: argparse.Namespace) -> list[Job]:
    # Both schedules fall over the whole of a run, so even a short one ends settled.
    wide = ["--data-dir", str(a.fashion), "--hidden=1024,1024", "--batch-size=256", "--optimizer=adam",
            "--learning-rate=0.001", "--schedule=cosine", f"--steps={a.wide_steps}"]
    gpt = ["--train", str(a.text), f"--steps={a.gpt_steps}"]
    return [Job(f"wide-{a.wide_steps}", "./cmd/trainer", wide, "test_accuracy", higher_is_better=True),
            Job(f"gpt-{a.gpt_steps}", "./examples/gpt", gpt, "validation_loss", higher_is_better=False)]


def score(job: Job, precision: str, seed: int, folder: Path) -> float:
    report = folder / f"{job.name}-{precision}-{seed}.json"
    if not report.exists():
        print(f"training {report.stem}", file=sys.stderr)
        command = [str(folder / Path(job.package).name), *job.flags, "--cuda=-1", f"--precision={precision}",
                   f"--seed={seed}", f"--report={report}"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(done.stderr)
    return json.loads(report.read_text())[job.score]


def compare(job: Job, folder: Path) -> bool:
    """Print the job's row of the table, and return whether bf16 passes."""
    float32 = [score(job, "float32", seed, folder) for seed in SEEDS]
    bf16 = [score(job, "bf16", seed, folder) for seed in SEEDS]
    difference = mean(bf16) - mean(float32)
    shortfall = -difference if job.higher_is_better else difference
    spread = max(float32) - min(float32)
    passed = shortfall <= spread
    listed = [", ".join(f"{value:.4f}" for value in values) for values in (float32, bf16)]
    cells = [job.name, job.score, *listed, f"{difference:+.4f}", f"{spread:.4f}", "yes" if passed else "NO"]
    print(f"| {' | '.join(cells)} |", flush=True)
    return passed


def main() -> None:
    p = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    p.add_argument("text", type=Path, help="tinyshakespeare.txt from scripts/networks/install-data.sh")
    p.add_argument("folder", type=Path, help="for the programs and the reports")
    p.add_argument("--fashion", type=Path, default=Path("/usr/share/datasets/fashion-mnist"),
                   help="Fashion-MNIST's four files; the default is Debian's dataset-fashion-mnist")
    p.add_argument("--wide-steps", type=int, default=940, help="the default is four epochs")
    p.add_argument("--gpt-steps", type=int, default=600, help="the whole recipe is 2000")
    a = p.parse_args()
    folder = a.folder.absolute()
    subprocess.run(["go", "build", "-o", f"{folder}/", *(job.package for job in jobs(a))], cwd=ROOT, check=True)
    print("| Job and steps | Score | float32 | bf16 | bf16's mean less float32's | Range of float32 | As good |")
    print("|---" * 7 + "|")
    passed = [compare(job, folder) for job in jobs(a)]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
