"""Compare a fine-tuned ResNet-20 with one that is trained on the same few pictures alone.

Usage: finetune.py TRAINER CIFAR10.NPZ FOLDER

The file holds x_train, y_train, x_test and y_test. A ResNet is first trained on all pictures of
classes 0 to 4. The other runs get 100 pictures of each of classes 5 to 9, and are scored on
those classes' 5,000 test pictures. The runs from scratch are longer than the fine-tuning, and the
best of them counts. The script fails unless fine-tuning the whole net beats that.

FOLDER gets the data, the weights and the reports. A run whose report is there is not repeated.
"""
import json
import subprocess
import sys
from pathlib import Path

import numpy as np

PICTURES_OF_A_CLASS = 100
RECIPE = "--model resnet20 --augment flip,shift --momentum 0.9 --schedule one-cycle --log-every 1000"
PRETRAINING = "--train old.npz --learning-rate 0.2 --weight-decay 0.0001 --epochs 10 --save pretrained.safetensors"
FEW = "--train new.npz --batch-size 32 --weight-decay 0.0005"
NEW_HEAD = f"{FEW} --init pretrained.safetensors --init-skip 13.*"
FINE_TUNED = {
    "whole-net": f"{NEW_HEAD} --learning-rate 0.02 --epochs 20",
    "head-only": f"{NEW_HEAD} --learning-rate 0.05 --epochs 20 --freeze *,!13.*",
}
FROM_SCRATCH = {f"scratch-{rate}": f"{FEW} --learning-rate {rate} --epochs 100" for rate in (0.03, 0.1)}


def split(source: Path, folder: Path) -> None:
    data = np.load(source)
    x_train, y_train, x_test, y_test = (data[name] for name in ("x_train", "y_train", "x_test", "y_test"))
    few = np.concatenate([np.flatnonzero(y_train == label)[:PICTURES_OF_A_CLASS] for label in range(5, 10)])
    for name, train, test in ("old", y_train < 5, y_test < 5), ("new", few, y_test >= 5):
        np.savez(folder / name, x_train=x_train[train], y_train=y_train[train],
                 x_test=x_test[test], y_test=y_test[test])


def accuracy(trainer: Path, folder: Path, name: str, flags: str) -> float:
    report = folder / f"{name}.json"
    if not report.exists():
        command = [str(trainer), *RECIPE.split(), *flags.split(), "--report", report.name]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    score: float = json.loads(report.read_text())["test_accuracy"]
    print(f"{name:14} {score:.1%}  {flags}", flush=True)
    return score


def main() -> None:
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    trainer, source, folder = (Path(argument).resolve() for argument in sys.argv[1:])
    folder.mkdir(parents=True, exist_ok=True)
    split(source, folder)
    accuracy(trainer, folder, "pretraining", PRETRAINING)
    tuned = {name: accuracy(trainer, folder, name, flags) for name, flags in FINE_TUNED.items()}
    alone = max(accuracy(trainer, folder, name, flags) for name, flags in FROM_SCRATCH.items())
    if tuned["whole-net"] <= alone:
        sys.exit("fine-tuning did not beat training from scratch")


if __name__ == "__main__":
    main()
