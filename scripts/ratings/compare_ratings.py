"""Compare trainer --auto with a model of biases alone and with SVD, on public sets of ratings.

Usage: compare_ratings.py TRAINER FOLDER [NAME...]

FOLDER holds the files that export_ratings.R writes. Each is cut into five folds at random, and every
model is tested on a fold after training on the other four. It needs NumPy and PyTorch.
"""
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import mean

import numpy as np
import rating_peers

FOLDS = 5
# One fold of Jester has nearly as many ratings as the whole of another set.
FOLDS_TESTED = {"movielens": FOLDS, "movielens-2016": FOLDS, "insteval": FOLDS, "jester": 1}


def run_trainer(trainer: Path, model: str, header: str, train: np.ndarray, test: np.ndarray) -> float:
    """Take the lines of the two files, and return the RMSE on the second."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "train.csv").write_text(header + "".join(train))
        Path(folder, "test.csv").write_text(header + "".join(test))
        flags = f"--train train.csv --test test.csv --model {model} --auto --cuda -1 --threads 1 --report report.json"
        subprocess.run([str(trainer), *flags.split()], cwd=folder, capture_output=True, check=True)
        return json.loads(Path(folder, "report.json").read_text())["test_rmse"]


def parse(lines: np.ndarray) -> rating_peers.Ratings:
    cells = np.loadtxt(list(lines), delimiter=",", quotechar='"')
    _, users = np.unique(cells[:, 0], return_inverse=True)
    _, items = np.unique(cells[:, 1], return_inverse=True)
    return rating_peers.Ratings(np.stack([users, users.max() + 1 + items], 1), cells[:, 2])


def measure(trainer: Path, header: str, lines: np.ndarray, folds_tested: int) -> list[float]:
    """Return the mean RMSE of trainer's two models and of the two peers."""
    ratings = parse(lines)
    rows = int(ratings.pairs.max()) + 1
    fold_of = np.random.default_rng(0).permutation(len(lines)) % FOLDS
    scores = []
    for fold in range(folds_tested):
        tested = fold_of == fold
        train = rating_peers.Ratings(ratings.pairs[~tested], ratings.values[~tested])
        test = rating_peers.Ratings(ratings.pairs[tested], ratings.values[tested])
        ours = [run_trainer(trainer, model, header, lines[~tested], lines[tested]) for model in ["fm", "mlp"]]
        scores.append([*ours, rating_peers.biases(train, test, rows), rating_peers.svd(train, test, rows)])
    return [mean(column) for column in zip(*scores)]


def main() -> None:
    trainer, folder = Path(sys.argv[1]).resolve(), Path(sys.argv[2])
    print("| Ratings | Rows | `--model fm` | `--model mlp` | Biases alone | SVD |")
    print("|---|---|---|---|---|---|")
    for name in sys.argv[3:] or FOLDS_TESTED:
        header, *lines = (folder / f"{name}.csv").read_text().splitlines(keepends=True)
        scores = measure(trainer, header, np.array(lines), FOLDS_TESTED[name])
        print("|", " | ".join([name, f"{len(lines):,}", *(f"{score:.3f}" for score in scores)]), "|", flush=True)


if __name__ == "__main__":
    main()
