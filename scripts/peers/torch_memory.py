"""Print the most bytes that PyTorch's tensors take at once while ResNet-20 and the GPT train."""
import itertools
import json
from collections.abc import Callable

import torch
import torch_gpt
import torch_resnet
from torch.nn import functional as F


def resnet20() -> None:
    model = torch_resnet.make_model()
    optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
    for _ in range(2):  # The optimizer's state exists from the second step on.
        F.cross_entropy(model(torch.randn(128, 3, 32, 32)), torch.randint(10, (128,))).backward()
        optimizer.step()
        optimizer.zero_grad()


def gpt() -> None:
    model = torch_gpt.Model(65)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    for _ in range(2):
        model(torch.randint(65, (12, torch_gpt.CONTEXT + 1))).backward()
        optimizer.step()
        optimizer.zero_grad()


def peak(train: Callable[[], None]) -> int:
    with torch.profiler.profile(profile_memory=True) as profile:
        train()
    changes = [event for event in profile.profiler.kineto_results.events() if event.name() == "[memory]"]
    changes.sort(key=lambda event: event.start_ns())
    return max(itertools.accumulate(event.nbytes() for event in changes))


if __name__ == "__main__":
    torch.set_num_threads(1)
    print(json.dumps({"resnet20": peak(resnet20), "gpt": peak(gpt)}))
