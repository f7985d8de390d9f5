"""Write golden vectors, computed by PyTorch in float64 and stored as float32 safetensors.

x, y                 the batch (float32 rows / 255, int32 labels)
init.*               the initial weights, exact in float32; layers.N.weight is [out, in]
logits, loss, grad.* at the initial weights (loss has shape [1]; grad.* holds no weight decay)
losses               the loss before each of the five steps
after5.*             the weights after five optimizer steps on the same batch
"""
import argparse
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import mnist_data
import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import save_file

Tensors = dict[str, torch.Tensor]
CLIP = 1e-4
ACTIVATIONS = {"relu": F.relu, "tanh": torch.tanh, "gelu_erf": F.gelu}
OPTIMIZERS = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam, "adamw": torch.optim.AdamW}


@dataclass(frozen=True)
class Case:
    name: str
    widths: tuple[int, ...]
    activation: str
    optimizer: str
    hyper: dict[str, float]
    loss: str = "cross_entropy"
    batch: int = 32
    output_scale: float = 1


ADAM = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8}
CASES = [
    Case("clipped_sgd", (784, 100, 10), "relu", "sgd", {"lr": 0.01}, "clipped", output_scale=24),
    Case("ce_momentum", (784, 32, 10), "relu", "sgd", {"lr": 0.05, "momentum": 0.9}),
    Case("tanh_adam", (784, 37, 19, 10), "tanh", "adam", {"lr": 0.001, **ADAM}),
    Case("gelu_adamw", (784, 24, 10), "gelu_erf", "adamw",
         {"lr": 0.003, **ADAM, "weight_decay": 0.1}, batch=7),
]


def initial_weights(case: Case, rng: np.random.Generator) -> Tensors:
    weights = {}
    for i, (n, m) in enumerate(pairwise(case.widths)):
        scale = case.output_scale if i == len(case.widths) - 2 else 1
        weights[f"layers.{i}.weight"] = rng.normal(0, scale * n**-0.5, (m, n))
        weights[f"layers.{i}.bias"] = rng.normal(0, 0.1, m)  # not zero, so that a lost bias shows
    return {k: torch.tensor(v, dtype=torch.float32) for k, v in weights.items()}


def compute(case: Case, init: Tensors, x: torch.Tensor, y: torch.Tensor, dtype: torch.dtype) -> Tensors:
    weights = {k: v.to(dtype, copy=True).requires_grad_() for k, v in init.items()}
    hyper: dict[str, float | tuple[object, object]] = dict(case.hyper)
    if "beta1" in hyper:
        hyper["betas"] = (hyper.pop("beta1"), hyper.pop("beta2"))
    optimizer = OPTIMIZERS[case.optimizer](weights.values(), **hyper)
    out, losses = {}, []
    for step in range(5):
        z = x.to(dtype)
        for i in range(len(case.widths) - 1):
            z = ACTIVATIONS[case.activation](z) if i else z
            z = F.linear(z, weights[f"layers.{i}.weight"], weights[f"layers.{i}.bias"])
        if case.loss == "clipped":
            loss = -(F.one_hot(y, 10) * z.softmax(1).clamp(CLIP, 1).log()).mean()
        else:
            loss = F.cross_entropy(z, y)
        optimizer.zero_grad()
        loss.backward()
        if step == 0:
            out = {"logits": z, "loss": loss.reshape(1)}
            out |= {f"grad.{k}": v.grad.clone() for k, v in weights.items()}
        losses.append(loss)
        optimizer.step()
    out |= {"losses": torch.stack(losses)} | {f"after5.{k}": v for k, v in weights.items()}
    return {k: v.detach() for k, v in out.items()}


def main() -> None:
    p = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    p.add_argument("data_dir", type=Path, help="directory with the MNIST IDX .gz files")
    p.add_argument("out_dir", type=Path)
    p.add_argument("--seed", type=int, default=1)
    a = p.parse_args()
    a.out_dir.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    rows, labels = mnist_data.load(a.data_dir, "train")
    for index, case in enumerate(CASES):
        rng = np.random.default_rng([a.seed, index])
        pick = rng.choice(len(rows), case.batch, replace=False)
        x, y = torch.from_numpy(rows[pick]), torch.from_numpy(labels[pick])
        init = initial_weights(case, rng)
        exact, single = (compute(case, init, x, y, t) for t in (torch.float64, torch.float32))
        meta = {"widths": ",".join(map(str, case.widths)), "activation": case.activation,
                "loss": case.loss, "optimizer": case.optimizer, **case.hyper, "batch": case.batch,
                "steps": 5, "seed": a.seed, "computed_by": f"torch {torch.__version__} float64"}
        for group in ("logits", "loss", "grad", "after5"):  # a guide for choosing tolerances
            error = max((exact[k] - single[k]).abs().max() for k in exact if k.startswith(group))
            meta[f"float32_max_abs_error.{group}"] = f"{error:.1e}"
        if case.loss == "clipped":
            clipped = int((exact["logits"].softmax(1)[range(case.batch), y] < CLIP).sum())
            if not 0 < clipped < case.batch:
                raise SystemExit(f"seed {a.seed} clips {clipped} rows: choose another")
            meta |= {"clip_min": CLIP, "clipped_rows": clipped}
        tensors = {"x": x, "y": y.int()} | {f"init.{k}": v for k, v in init.items()}
        tensors |= {k: v.float().contiguous() for k, v in exact.items()}
        path = a.out_dir / f"{case.name}.safetensors"
        save_file(tensors, path, {k: str(v) for k, v in meta.items()})
        print(path.name, path.stat().st_size, meta)


if __name__ == "__main__":
    main()
