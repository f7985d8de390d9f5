"""Write golden vectors for attention, an LSTM, and a small ResNet and GPT, computed in float64.

Each file has a batch x with labels y, and under PyTorch's own names the starting variables (init.),
the first gradients (grad.) and the variables after five steps (after5.). It also has the five
losses, and the outputs in evaluation mode before and after the steps.
"""
import argparse
from pathlib import Path

import torch
import torch_gpt
import torch_resnet
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional as F

Tensors = dict[str, Tensor]
CLASSES, BATCH, IGNORE = 5, 4, -100


class Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(CLASSES, 6)
        self.open = nn.MultiheadAttention(6, 2, batch_first=True)
        self.norm = nn.LayerNorm(6)
        self.causal = nn.MultiheadAttention(6, 3, bias=False, batch_first=True)
        self.head = nn.Linear(6, CLASSES)

    def forward(self, ids: Tensor) -> Tensor:
        x = self.embedding(ids)
        x = self.norm(x + self.open(x, x, x)[0])
        future = torch.ones(ids.shape[1], ids.shape[1], dtype=torch.bool).triu(1)
        return self.head(self.causal(x, x, x, attn_mask=future)[0])


class Recurrent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList([nn.LSTM(3, 4, batch_first=True), nn.Linear(4, CLASSES)])

    def forward(self, x: Tensor) -> Tensor:
        return self.layers[1](self.layers[0](x)[0])


def small_resnet() -> nn.Module:
    return nn.Sequential(torch_resnet.convolution(3, 4), nn.ReLU(), torch_resnet.Residual(4, 4),
                         torch_resnet.Residual(4, 7), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(7, CLASSES))


class SmallGPT(torch_gpt.Model):
    def __init__(self) -> None:
        torch_gpt.CONTEXT, torch_gpt.WIDTH, torch_gpt.HEADS, torch_gpt.DEPTH = 19, 8, 2, 2
        super().__init__(CLASSES)
        for weight in self.parameters():  # Larger weights keep attention from being uniform.
            if weight.ndim > 1:
                nn.init.normal_(weight, std=0.3)

    def forward(self, characters: Tensor) -> Tensor:
        return self.logits(characters)


def variables(model: nn.Module, prefix: str) -> Tensors:
    return {prefix + name: value.clone() for name, value in model.state_dict().items() if value.is_floating_point()}


def compute(model: nn.Module, x: Tensor, y: Tensor) -> Tensors:
    model.double()
    x = x.double() if x.is_floating_point() else x
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9, weight_decay=0.01)
    results = variables(model, "init.") | {"outputs": model.eval()(x)}
    losses = []
    for step in range(5):
        loss = F.cross_entropy(model.train()(x).flatten(0, -2), y.flatten())
        optimizer.zero_grad()
        loss.backward()
        if step == 0:
            results |= {f"grad.{name}": weight.grad.clone() for name, weight in model.named_parameters()}
        optimizer.step()
        losses.append(loss)
    results |= variables(model, "after5.") | {"losses": torch.stack(losses), "outputs_after5": model.eval()(x)}
    return {name: value.detach().float().contiguous() for name, value in results.items()}


def ids(*shape: int) -> Tensor:
    return torch.randint(CLASSES, (BATCH, *shape))


def padded_labels(length: int) -> Tensor:
    """Each sequence is one place shorter than the one before."""
    return ids(length).masked_fill(torch.arange(length) >= length - torch.arange(BATCH)[:, None], IGNORE)


def main() -> None:
    p = argparse.ArgumentParser(description=__doc__)
    p.add_argument("out_dir", type=Path)
    a = p.parse_args()
    torch.manual_seed(1)
    cases = {
        "attention": (Attention(), ids(7), padded_labels(7)),
        "lstm": (Recurrent(), torch.randn(BATCH, 5, 3), padded_labels(5)),
        "resnet": (small_resnet(), torch.randn(BATCH, 3, 7, 9), ids()),
        "gpt": (SmallGPT(), ids(19), ids(19)),
    }
    for name, (model, x, y) in cases.items():
        batch = {"x": x if x.is_floating_point() else x.int(), "y": y.int()}
        save_file(batch | compute(model, x, y), a.out_dir / f"{name}.safetensors",
                  {"computed_by": f"torch {torch.__version__} float64"})


if __name__ == "__main__":
    main()
