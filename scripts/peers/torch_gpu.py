"""PyTorch's side of the GPU benchmark. usage: torch_gpu.py cuda|cpu

scripts/gpu-tool starts it, and sends a line of JSON for each job to time. It answers each with a line.
The data is made up and stays on the device. float32 is without TF32, as trainer's is, and bf16 is autocast.
"""
import itertools
import json
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch_gpt
import torch_resnet
from torch import Tensor, nn
from torch.nn import functional as F
from torch_clicks import HIDDEN, RATE, WIDTH
from torch_small import make_lenet5, make_mlp

CLASSES, SYMBOLS, CLICK_COLUMNS = 10, 65, 26

# A step trains on the examples that have these numbers.
Step = Callable[[Tensor], None]


@dataclass(frozen=True)
class Request:
    job: str
    precision: str
    batch: int
    graph: bool
    warmup_seconds: float
    seconds: float
    examples: int
    picture_side: int
    ids_in_column: int


def autocast(r: Request, device: str) -> torch.autocast:
    # A CUDA graph cannot be captured with autocast's cache.
    return torch.autocast(device, torch.bfloat16, enabled=r.precision == "bf16", cache_enabled=False)


def classifier(r: Request, device: str) -> Step:
    if r.job == "resnet20":
        pixels = torch.rand(r.examples, r.picture_side, r.picture_side, 3, device=device)
        model = torch_resnet.make_model()
        settings = {"momentum": 0.9, "weight_decay": 1e-4}
    else:
        pixels = torch.rand(r.examples, 784, device=device)
        hidden = [1024, 1024] if r.job == "wide" else [100]
        model = make_lenet5() if r.job == "lenet5" else make_mlp([784, *hidden, CLASSES])
        settings = {}
    labels = torch.randint(CLASSES, (r.examples,), device=device)
    model.to(device, memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), 0.01, fused=True, **settings)

    def step(examples: Tensor) -> None:
        optimizer.zero_grad()
        x = pixels[examples]
        if x.ndim == 4:
            x = x.permute(0, 3, 1, 2)  # The channels stay last in memory.
        with autocast(r, device):
            loss = F.cross_entropy(model(x), labels[examples])
        loss.backward()
        optimizer.step()

    return step


def gpt(r: Request, device: str) -> Step:
    windows = torch.randint(SYMBOLS, (r.examples, torch_gpt.CONTEXT + 1), device=device)
    model = torch_gpt.Model(SYMBOLS).to(device)
    optimizer = torch_gpt.make_optimizer(model, capturable=r.graph)

    def step(examples: Tensor) -> None:
        optimizer.zero_grad()
        with autocast(r, device):
            loss = model(windows[examples])
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()

    return step


class AdagradTable:
    """An embedding with Adagrad, whose shapes never change. PyTorch's sparse gradients cannot be in a CUDA graph."""

    def __init__(self, rows: int, device: str) -> None:
        self.values = torch.empty(rows, WIDTH, device=device).normal_(std=0.01)
        self.squares = torch.zeros_like(self.values)
        self.sums = torch.zeros_like(self.values)  # These are zero between steps.

    def update(self, ids: Tensor, gradients: Tensor) -> None:
        """Each copy of a repeated id gets the sum of their gradients, so they all write the same values."""
        self.sums.index_add_(0, ids, gradients)
        summed = self.sums[ids]
        self.sums.index_fill_(0, ids, 0)
        squares = self.squares[ids].addcmul_(summed, summed)
        self.squares.index_copy_(0, ids, squares)
        self.values.index_copy_(0, ids, self.values[ids].addcdiv_(summed, squares.sqrt_().add_(1e-10), value=-RATE))


def clicks(r: Request, device: str) -> Step:
    ranks = (r.ids_in_column ** torch.rand(r.examples, CLICK_COLUMNS, device=device)).long() - 1
    all_ids = ranks + r.ids_in_column * torch.arange(CLICK_COLUMNS, device=device)
    labels = torch.randint(2, (r.examples,), device=device)
    table = AdagradTable(CLICK_COLUMNS * r.ids_in_column, device)
    top = make_mlp([CLICK_COLUMNS * WIDTH, HIDDEN, 2]).to(device)
    optimizer = torch.optim.Adagrad(top.parameters(), RATE)

    def step(examples: Tensor) -> None:
        optimizer.zero_grad()
        ids = all_ids[examples].flatten()
        rows = table.values[ids].requires_grad_()
        F.cross_entropy(top(rows.view(len(examples), -1)), labels[examples]).backward()
        optimizer.step()
        table.update(ids, rows.grad)

    return step


JOBS = {"reference": classifier, "wide": classifier, "lenet5": classifier, "resnet20": classifier,
        "gpt": gpt, "clicks": clicks}


class CapturedStep:
    """A whole step, with its update, as one CUDA graph."""

    def __init__(self, step: Step, examples: Tensor) -> None:
        self.step = step  # This keeps alive the memory that the graph uses.
        self.examples = examples.clone()
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(3):
                step(self.examples)
        torch.cuda.current_stream().wait_stream(side)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            step(self.examples)

    def __call__(self, examples: Tensor) -> None:
        self.examples.copy_(examples)
        self.graph.replay()


def seconds_per_step(r: Request, device: str) -> float:
    """Like trainer's, this time leaves out the first step and a warm-up after it."""
    batches = torch.randperm(r.examples, device=device).split(r.batch)[:-1]
    step = JOBS[r.job](r, device)
    if r.graph:
        step = CapturedStep(step, batches[0])
    endless = itertools.cycle(batches)

    def run_for(seconds: float) -> float:
        begin = time.perf_counter()
        for steps in itertools.count(1):
            step(next(endless))
            if time.perf_counter() - begin >= seconds:
                break
        batches[0][0].item()  # This waits for the device.
        return (time.perf_counter() - begin) / steps

    run_for(0)
    run_for(r.warmup_seconds)
    return run_for(r.seconds)


def answer(**fields: str | float) -> None:
    print(json.dumps(fields), flush=True)


def main() -> None:
    device = sys.argv[1]
    if device == "cuda" and not torch.cuda.is_available():
        answer(error=f"PyTorch {torch.__version__} finds no GPU")
        return
    torch.set_float32_matmul_precision("highest")
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    answer(version=torch.__version__)
    for line in sys.stdin:
        try:
            seconds = seconds_per_step(Request(**json.loads(line)), device)
        except RuntimeError as error:
            # The first line has the cause, and the others only advice.
            answer(error=str(error).partition("\n")[0] or repr(error))
            return
        torch.cuda.empty_cache()  # trainer runs next, and may need the memory.
        answer(seconds_per_step=seconds)


if __name__ == "__main__":
    main()
