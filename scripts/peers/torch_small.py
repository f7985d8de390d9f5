"""trainer's MLP and LeNet-5, as PyTorch modules."""
from itertools import pairwise

from torch import nn


def make_mlp(widths: list[int]) -> nn.Sequential:
    parts: list[nn.Module] = []
    for n, m in pairwise(widths):
        layer = nn.Linear(n, m)
        std = n**-0.5
        nn.init.trunc_normal_(layer.weight, std=std, a=-2 * std, b=2 * std)
        nn.init.zeros_(layer.bias)
        parts += [layer, nn.ReLU(inplace=True)]
    return nn.Sequential(*parts[:-1])


def make_lenet5() -> nn.Sequential:
    return nn.Sequential(
        nn.Unflatten(1, (1, 28, 28)),
        nn.Conv2d(1, 6, 5, padding=2), nn.ReLU(inplace=True), nn.MaxPool2d(2),
        nn.Conv2d(6, 16, 5), nn.ReLU(inplace=True), nn.MaxPool2d(2),
        nn.Flatten(), *make_mlp([400, 120, 84, 10]))
