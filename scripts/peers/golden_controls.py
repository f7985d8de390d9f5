"""Write PyTorch's results for the optimizers and the training controls, computed in float64.

x, y           one batch
init.*         the initial weights of a small MLP
CASE.losses    the loss before each of five steps on that batch
CASE.after5.*  the weights after those steps

engine/controls_test.go has the same cases.
"""
import argparse
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import optim

Tensors = dict[str, torch.Tensor]
WIDTHS = (12, 9, 10)
BATCH = 8
STEPS = 5


@dataclass(frozen=True)
class Case:
    optimizer: Callable[[Tensors], optim.Optimizer]


CASES = {
    "adagrad": Case(lambda w: optim.Adagrad(w.values(), lr=0.05, weight_decay=0.01)),
    "rmsprop": Case(lambda w: optim.RMSprop(w.values(), lr=0.005, weight_decay=0.01)),
}


def forward(weights: Tensors, x: torch.Tensor) -> torch.Tensor:
    hidden = torch.tanh(F.linear(x, weights["layers.0.weight"], weights["layers.0.bias"]))
    return F.linear(hidden, weights["layers.1.weight"], weights["layers.1.bias"])


def train(case: Case, init: Tensors, x: torch.Tensor, y: torch.Tensor) -> Tensors:
    weights = {name: value.double().requires_grad_() for name, value in init.items()}
    optimizer = case.optimizer(weights)
    losses = []
    for _ in range(STEPS):
        loss = F.cross_entropy(forward(weights, x.double()), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss)
    return {"losses": torch.stack(losses)} | {f"after5.{name}": value for name, value in weights.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path, help="the file to write: engine/testdata/controls.safetensors")
    out = parser.parse_args().out
    torch.manual_seed(1)
    x = torch.randn(BATCH, WIDTHS[0])
    y = torch.randint(WIDTHS[-1], (BATCH,))
    init = {}
    for i, (inputs, outputs) in enumerate(pairwise(WIDTHS)):
        init[f"layers.{i}.weight"] = torch.randn(outputs, inputs) * inputs**-0.5
        init[f"layers.{i}.bias"] = torch.randn(outputs) * 0.1
    tensors = {"x": x, "y": y.int()} | {f"init.{name}": value for name, value in init.items()}
    for name, case in CASES.items():
        tensors |= {f"{name}.{key}": value.detach().float() for key, value in train(case, init, x, y).items()}
    metadata = {"widths": ",".join(map(str, WIDTHS)), "activation": "tanh",
                "computed_by": f"torch {torch.__version__} float64"}
    save_file(tensors, out, metadata)


if __name__ == "__main__":
    main()
