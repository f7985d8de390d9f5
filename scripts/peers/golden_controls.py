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
from torch.optim import lr_scheduler

Tensors = dict[str, torch.Tensor]
WIDTHS = (12, 9, 10)
BATCH = 8
STEPS = 5
WARMUP_STEPS = 2


@dataclass(frozen=True)
class Case:
    optimizer: Callable[[Tensors], optim.Optimizer]
    schedule: Callable[[optim.Optimizer], lr_scheduler.LRScheduler] | None = None
    clip_norm: float | None = None
    label_smoothing: float = 0
    ignored: tuple[int, ...] = ()  # the examples whose labels are ignored


def warm_up(optimizer: optim.Optimizer) -> lr_scheduler.LRScheduler:
    return lr_scheduler.LinearLR(optimizer, start_factor=1 / (WARMUP_STEPS + 1), total_iters=WARMUP_STEPS)


def warm_up_then_cosine(optimizer: optim.Optimizer) -> lr_scheduler.LRScheduler:
    rising = warm_up(optimizer)
    falling = lr_scheduler.CosineAnnealingLR(optimizer, STEPS - WARMUP_STEPS, eta_min=0.05)
    return lr_scheduler.SequentialLR(optimizer, [rising, falling], [WARMUP_STEPS])


def grouped(w: Tensors) -> optim.Optimizer:
    groups = [{"params": [w["layers.0.bias"], w["layers.1.bias"]], "weight_decay": 0},
              {"params": [w["layers.0.weight"]], "lr": 0.002, "weight_decay": 0.3},
              {"params": [w["layers.1.weight"]]}]
    return optim.AdamW(groups, lr=0.01, weight_decay=0.1)


CASES = {
    "adagrad": Case(lambda w: optim.Adagrad(w.values(), lr=0.05, weight_decay=0.01)),
    "rmsprop": Case(lambda w: optim.RMSprop(w.values(), lr=0.005, weight_decay=0.01)),
    "betas": Case(lambda w: optim.Adam(w.values(), lr=0.01, betas=(0.8, 0.95))),
    "warmup": Case(lambda w: optim.SGD(w.values(), lr=0.2), warm_up),
    "warmup_cosine": Case(lambda w: optim.SGD(w.values(), lr=0.2), warm_up_then_cosine),
    # The norm falls, so the first steps are clipped and the last are not.
    "clip": Case(lambda w: optim.SGD(w.values(), lr=0.5, momentum=0.9, weight_decay=0.01), clip_norm=0.7),
    "groups": Case(grouped),
    "smoothing": Case(lambda w: optim.SGD(w.values(), lr=0.2), label_smoothing=0.1),
    "smoothing_labels": Case(lambda w: optim.SGD(w.values(), lr=0.2), label_smoothing=0.1, ignored=(1, 6)),
}


def forward(weights: Tensors, x: torch.Tensor) -> torch.Tensor:
    hidden = torch.tanh(F.linear(x, weights["layers.0.weight"], weights["layers.0.bias"]))
    return F.linear(hidden, weights["layers.1.weight"], weights["layers.1.bias"])


def train(case: Case, init: Tensors, x: torch.Tensor, y: torch.Tensor) -> Tensors:
    weights = {name: value.double().requires_grad_() for name, value in init.items()}
    optimizer = case.optimizer(weights)
    schedule = case.schedule(optimizer) if case.schedule else None
    y = y.clone()
    y[list(case.ignored)] = -100
    losses = []
    for _ in range(STEPS):
        loss = F.cross_entropy(forward(weights, x.double()), y, label_smoothing=case.label_smoothing)
        optimizer.zero_grad()
        loss.backward()
        if case.clip_norm:
            norm = torch.nn.utils.clip_grad_norm_(weights.values(), case.clip_norm)
            print(f"a norm of {norm:.3f} meets the limit of {case.clip_norm}")
        optimizer.step()
        if schedule:
            schedule.step()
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
