"""Write PyTorch's results for its sparse optimizers, computed in float64.

ids, y         five batches, in which ids repeat, and which leave some rows out
init.*         the initial weights: a table, and a dense layer over its rows
CASE.losses    the loss before each of five steps, one on each batch
CASE.after5.*  the weights after those steps

engine/tables_test.go has the same cases.
"""
import argparse
from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import optim

Tensors = dict[str, torch.Tensor]
Optimizers = Callable[[list[torch.Tensor], list[torch.Tensor]], list[optim.Optimizer]]
ROWS, WIDTH, COLUMNS, CLASSES = 40, 5, 3, 4
BATCH, STEPS = 8, 5
TABLE = "layers.0.weight"
CLIP_NORM = 0.3

CASES: dict[str, Optimizers] = {
    "sgd": lambda table, dense: [optim.SGD(table + dense, lr=0.5)],
    "clip": lambda table, dense: [optim.SGD(table + dense, lr=0.5)],
    "adagrad": lambda table, dense: [optim.Adagrad(table + dense, lr=0.05)],
    "adam": lambda table, dense: [optim.SparseAdam(table, lr=0.03), optim.Adam(dense, lr=0.01)],
}


def train(name: str, init: Tensors, ids: torch.Tensor, y: torch.Tensor) -> Tensors:
    weights = {key: value.double().requires_grad_() for key, value in init.items()}
    dense = [weights["layers.1.weight"], weights["layers.1.bias"]]
    optimizers = CASES[name]([weights[TABLE]], dense)
    losses = []
    for step in range(STEPS):
        # PyTorch cannot clip a sparse gradient, and plain SGD does the same with a dense one.
        rows = F.embedding(ids[step], weights[TABLE], sparse=name != "clip")
        loss = F.cross_entropy(F.linear(torch.tanh(rows.flatten(1)), dense[0], dense[1]), y[step])
        loss.backward()
        if name == "clip":
            torch.nn.utils.clip_grad_norm_(weights.values(), CLIP_NORM)
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
        losses.append(loss)
    return {"losses": torch.stack(losses)} | {f"after5.{key}": value for key, value in weights.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path, help="the file to write: engine/testdata/table.safetensors")
    out = parser.parse_args().out
    torch.manual_seed(1)
    # Small ids are common, and the last rows are never used.
    ids = (torch.rand(STEPS, BATCH, COLUMNS) ** 2 * (ROWS - 5)).long()
    y = torch.randint(CLASSES, (STEPS, BATCH))
    init = {
        TABLE: torch.randn(ROWS, WIDTH),
        "layers.1.weight": torch.randn(CLASSES, COLUMNS * WIDTH) * 0.3,
        "layers.1.bias": torch.randn(CLASSES) * 0.1,
    }
    # So small a gradient shows where Adam adds its epsilon.
    init["layers.1.weight"][:, 0] *= 1e-5
    tensors = {"ids": ids.int(), "y": y.int()} | {f"init.{key}": value for key, value in init.items()}
    for name in CASES:
        tensors |= {f"{name}.{key}": value.detach().float() for key, value in train(name, init, ids, y).items()}
    save_file(tensors, out, {"computed_by": f"torch {torch.__version__} float64"})


if __name__ == "__main__":
    main()
