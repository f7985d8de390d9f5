"""Write golden vectors for convolution, pooling, layer norm and more, in the layout of golden.py."""
import argparse
from collections.abc import Callable
from pathlib import Path

import mnist_data
import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import save_file

Tensors = dict[str, torch.Tensor]
Forward = Callable[[Tensors, torch.Tensor], torch.Tensor]


def layer(w: Tensors, i: int) -> tuple[torch.Tensor, torch.Tensor]:
    return w[f"layers.{i}.weight"], w[f"layers.{i}.bias"]


def conv_pool(w: Tensors, x: torch.Tensor) -> torch.Tensor:
    x = F.max_pool2d(F.relu(F.conv2d(x, *layer(w, 0), padding=2)), 3, 2)
    x = F.avg_pool2d(torch.sigmoid(F.conv2d(x, *layer(w, 1), stride=2, padding=1)), 2, 2)
    return F.linear(x.flatten(1), *layer(w, 2))


def norm_residual(w: Tensors, x: torch.Tensor) -> torch.Tensor:
    x = F.linear(x.flatten(1), *layer(w, 0))
    for _ in range(2):  # the block's weights are shared
        x = x + F.linear(F.gelu(F.layer_norm(x, [11], *layer(w, 1))), *layer(w, 2))
    return F.linear(x, *layer(w, 3))


CASES: dict[str, tuple[Forward, str, list[tuple[int, ...]]]] = {
    "conv_pool": (conv_pool, "cross_entropy", [(3, 1, 5, 5), (5, 3, 3, 3), (10, 45)]),
    "norm_residual": (norm_residual, "mse", [(11, 784), (11,), (11, 11), (10, 11)]),
}
HYPER = {"lr": 0.02, "momentum": 0.9, "weight_decay": 0.01}


def compute(forward: Forward, loss_name: str, init: Tensors, x: torch.Tensor, y: torch.Tensor) -> Tensors:
    weights = {k: v.double().requires_grad_() for k, v in init.items()}
    optimizer = torch.optim.SGD(weights.values(), **HYPER)
    out, losses = {}, []
    for step in range(5):
        z = forward(weights, x.double())
        loss = F.mse_loss(z, F.one_hot(y, 10).double()) if loss_name == "mse" else F.cross_entropy(z, y)
        optimizer.zero_grad()
        loss.backward()
        if step == 0:
            out = {"logits": z, "loss": loss.reshape(1)} | {f"grad.{k}": v.grad.clone() for k, v in weights.items()}
        losses.append(loss)
        optimizer.step()
    out |= {"losses": torch.stack(losses)} | {f"after5.{k}": v for k, v in weights.items()}
    return {k: v.detach().float().contiguous() for k, v in out.items()}


def main() -> None:
    p = argparse.ArgumentParser(description=__doc__)
    p.add_argument("data_dir", type=Path, help="directory with the MNIST IDX .gz files")
    p.add_argument("out_dir", type=Path)
    a = p.parse_args()
    rows, labels = mnist_data.load(a.data_dir, "train")
    x, y = torch.from_numpy(rows[:7]).reshape(7, 1, 28, 28), torch.from_numpy(labels[:7])
    for name, (forward, loss, shapes) in CASES.items():
        rng, init = np.random.default_rng(1), {}
        for i, shape in enumerate(shapes):
            sigma = 0.5 * np.prod(shape[1:]) ** -0.5  # keeps gradients below 1, where absolute tolerances suit
            init[f"layers.{i}.weight"] = torch.tensor(rng.normal(0, sigma, shape), dtype=torch.float32)
            init[f"layers.{i}.bias"] = torch.tensor(rng.normal(0, 0.1, shape[0]), dtype=torch.float32)
        tensors = {"x": x, "y": y.int()} | {f"init.{k}": v for k, v in init.items()}
        meta = {"model": name, "optimizer": "sgd", **HYPER, "computed_by": f"torch {torch.__version__} float64"}
        save_file(tensors | compute(forward, loss, init, x, y), a.out_dir / f"{name}.safetensors",
                  {k: str(v) for k, v in meta.items()})


if __name__ == "__main__":
    main()
