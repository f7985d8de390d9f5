"""Write a PyTorch state dict in three types, and the results of five steps from each.

float32, float16, bfloat16  the state dicts, under PyTorch's own names
results                     CASE.losses and CASE.after5.*, computed in float64, under our names

The case "whole" trains every layer. The others, one for each type, freeze the first layer and
its batch norm. All clip the gradient. The batch is that of golden_controls.py.
"""
import argparse
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from torch import nn

Tensors = dict[str, torch.Tensor]
TYPES = {"float32": torch.float32, "float16": torch.float16, "bfloat16": torch.bfloat16}


def make_model() -> nn.Sequential:
    stem = nn.Sequential(nn.Linear(12, 9), nn.BatchNorm1d(9))
    return nn.Sequential(stem, nn.Tanh(), nn.Linear(9, 9), nn.Tanh(), nn.Linear(9, 10))


def train(state: Tensors, x: torch.Tensor, y: torch.Tensor, freeze: bool) -> Tensors:
    model = make_model().double()
    model.load_state_dict(state)
    if freeze:
        model[0].eval().requires_grad_(False)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.2, momentum=0.9)
    losses: list[torch.Tensor] = []
    for _ in range(5):
        loss = F.cross_entropy(model(x.double()), y)
        optimizer.zero_grad()
        loss.backward()
        if nn.utils.clip_grad_norm_(model.parameters(), 0.5) < 0.5 and not losses:
            raise SystemExit("the first step is not clipped: lower the limit")
        optimizer.step()
        losses.append(loss)
    layers = nn.ModuleList(m for m in model.modules() if list(m.parameters(recurse=False)))
    return {"losses": torch.stack(losses), **layers.state_dict(prefix="after5.layers.")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("testdata", type=Path, help="the folder engine/testdata")
    testdata = parser.parse_args().testdata
    batch = load_file(testdata / "controls.safetensors")
    x, y = batch["x"], batch["y"].long()
    out = testdata / "finetune"
    out.mkdir(exist_ok=True)

    torch.manual_seed(1)
    model = make_model()
    for _ in range(3):  # These give the running averages values of their own.
        model(2 * torch.randn(16, 12) + 1)
    cases = {"whole": train(model.state_dict(), x, y, freeze=False)}
    for name, dtype in TYPES.items():
        state = {key: value.to(dtype) if value.is_floating_point() else value
                 for key, value in model.state_dict().items()}
        save_file(state, out / f"{name}.safetensors")
        cases[name] = train(state, x, y, freeze=True)
    results = {f"{name}.{key}": value.detach().float() for name, case in cases.items() for key, value in case.items()}
    save_file(results, out / "results.safetensors")


if __name__ == "__main__":
    main()
