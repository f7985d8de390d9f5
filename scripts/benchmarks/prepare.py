"""Write one folder of the benchmark's data, or of its starting weights. It needs NumPy, PyTorch and safetensors."""
import argparse
import gzip
import struct
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import mnist_data
import numpy as np
from safetensors.numpy import save_file

from benchmarks import clicks
from benchmarks.processes import ROOT
from benchmarks.rows import CLICK_CHECK_ROWS

Weights = dict[str, np.ndarray]

# With few ids, no two share a row of trainer's hashed table in the check.
CHECK_IDS_IN_COLUMN = 8


def write_mnist(folder: Path, count: int = 60_000, dense: bool = False) -> None:
    """Write that many training pictures, with copies if MNIST has too few. In dense ones, noise replaces the black."""
    for path in (ROOT / "datasets/mnist").glob("*.gz"):
        values = mnist_data.read_idx(path)
        if path.name.startswith("train"):
            values = np.resize(values, (count, *values.shape[1:]))
        if dense and "images" in path.name:
            values = np.maximum(values, np.random.default_rng(1).integers(1, 64, values.shape, np.uint8))
        header = struct.pack(f">HBB{values.ndim}I", 0, 8, values.ndim, *values.shape)
        (folder / path.name).write_bytes(gzip.compress(header + values.tobytes(), 0))


def write_cifar(folder: Path, downloads: Path, count: int) -> None:
    """A run is short, so it needs only a part of the pictures."""
    data = np.load(downloads / "cifar10.npz")
    np.savez(folder / "cifar.npz", x_train=data["x_train"][:count], y_train=data["y_train"][:count],
             x_test=data["x_test"][:300], y_test=data["y_test"][:300])


def write_text(folder: Path, downloads: Path, same_windows: bool) -> None:
    """The text is cut short, which makes scoring quick, but it keeps its whole alphabet."""
    whole = (downloads / "tinyshakespeare.txt").read_bytes()
    alphabet = bytes(sorted(set(whole)))
    held_out = (alphabet + whole[-10_000:])[:10_000]
    train = b"e" * 90_000 if same_windows else whole[:90_000]
    (folder / "text.txt").write_bytes(train + held_out)


def write_clicks(folder: Path, count: int, held_out: int, ids_in_column: int) -> None:
    ids, clicked = clicks.make(count + held_out, ids_in_column)
    clicks.write_csv(folder / "train.csv", ids[:count], clicked[:count])
    clicks.write_csv(folder / "test.csv", ids[count:], clicked[count:])
    np.savez(folder / "clicks.npz", ids=ids[:count], clicks=clicked[:count],
             test_ids=ids[count:], test_clicks=clicked[count:], rows=clicks.COLUMNS * ids_in_column)


def mlp_weights(widths: list[int], first_layer: int = 0) -> Weights:
    random = np.random.default_rng(1)
    weights = {}
    for i, (inputs, outputs) in enumerate(pairwise(widths), first_layer):
        weights[f"layers.{i}.weight"] = random.normal(0, inputs**-0.5, (outputs, inputs)).astype(np.float32)
        weights[f"layers.{i}.bias"] = np.zeros(outputs, np.float32)
    return weights


def click_weights() -> Weights:
    """Every row of the table is the same, so it does not matter to which row trainer hashes an id."""
    row = np.random.default_rng(1).normal(0, 0.1, 16).astype(np.float32)
    return {"layers.0.weight": np.tile(row, (CLICK_CHECK_ROWS, 1)), **mlp_weights([clicks.COLUMNS * 16, 64, 2], 1)}


def network_weights(name: str) -> Weights:
    # PyTorch takes seconds to import, and only these weights need it.
    import torch
    import torch_gpt
    import torch_resnet

    torch.manual_seed(1)
    model = torch_gpt.Model(65) if name == "gpt" else torch_resnet.make_model()
    return {key: tensor.numpy() for key, tensor in model.state_dict().items()}


def write_weights(folder: Path, weights: Weights) -> None:
    save_file(weights, folder / "weights.safetensors")
    np.savez(folder / "weights.npz", **weights)


def writers(folder: Path, downloads: Path) -> dict[str, Callable[[], None]]:
    return {
        "mnist": lambda: write_mnist(folder),
        "dense": lambda: write_mnist(folder, dense=True),
        "mnist-128": lambda: write_mnist(folder, 128),
        "mnist-256": lambda: write_mnist(folder, 256),
        "mnist-600000": lambda: write_mnist(folder, 600_000),
        "cifar": lambda: write_cifar(folder, downloads, 2560),
        "cifar-128": lambda: write_cifar(folder, downloads, 128),
        "text": lambda: write_text(folder, downloads, same_windows=False),
        "text-same": lambda: write_text(folder, downloads, same_windows=True),
        "clicks": lambda: write_clicks(folder, 200 * 1024, 10_000, clicks.IDS_IN_COLUMN),
        "clicks-1024": lambda: write_clicks(folder, 1024, 1024, CHECK_IDS_IN_COLUMN),
        "start-reference": lambda: write_weights(folder, mlp_weights([784, 100, 10])),
        "start-wide": lambda: write_weights(folder, mlp_weights([784, 1024, 1024, 10])),
        "start-gpt": lambda: write_weights(folder, network_weights("gpt")),
        "start-resnet20": lambda: write_weights(folder, network_weights("resnet20")),
        "start-clicks": lambda: write_weights(folder, click_weights()),
    }


def main() -> None:
    p = argparse.ArgumentParser(description=__doc__)
    p.add_argument("name")
    p.add_argument("downloads", type=Path, help="the folder that scripts/networks/install-data.sh filled")
    p.add_argument("folder", type=Path)
    a = p.parse_args()
    partial = a.folder.with_suffix(".partial")
    partial.mkdir(parents=True, exist_ok=True)
    writers(partial, a.downloads)[a.name]()
    partial.rename(a.folder)


if __name__ == "__main__":
    main()
