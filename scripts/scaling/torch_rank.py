"""One rank of the wide job in PyTorch, with DDP or with local SGD, until it reaches an accuracy."""
import argparse
import json
import math
from pathlib import Path

import mnist_data
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.algorithms.model_averaging.averagers import PeriodicModelAverager
from torch_small import make_mlp

BATCH = 256


def parse_args() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, required=True)
    parser.add_argument("--epochs", type=float, required=True, help="passes by all ranks together")
    parser.add_argument("--target-accuracy", type=float, required=True)
    parser.add_argument("--eval-every", type=int, required=True, help="each rank's batches between scores")
    parser.add_argument("--local-steps", type=int, help="batches between averages of the weights; else DDP")
    parser.add_argument("--rank", type=int, required=True)
    parser.add_argument("--ranks", type=int, required=True)
    parser.add_argument("--first-rank", required=True, help="its address and port")
    parser.add_argument("--report", type=Path)
    return parser.parse_args()


def main() -> None:
    args = parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(1)
    train = mnist_data.load(args.data_dir, "train")
    test_x, test_y = map(torch.from_numpy, mnist_data.load(args.data_dir, "t10k"))
    batches = mnist_data.batches(train, BATCH, [1, args.rank])
    steps = math.ceil(args.epochs * len(train[0]) / BATCH / args.ranks)

    dist.init_process_group("gloo", f"tcp://{args.first_rank}", rank=args.rank, world_size=args.ranks)
    model = make_mlp([784, 1024, 1024, 10])
    if args.local_steps:
        net = model
        # The first average then comes after a whole period, and not after one batch.
        averager = PeriodicModelAverager(args.local_steps, warmup_steps=args.local_steps - 1)
    else:
        net = nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True)
    optimizer = torch.optim.Adam(model.parameters(), 0.001, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)

    accuracy = torch.zeros(1)
    for step in range(1, steps + 1):
        x, y = map(torch.from_numpy, next(batches))
        optimizer.zero_grad()
        nn.functional.cross_entropy(net(x), y).backward()
        optimizer.step()
        schedule.step()
        if args.local_steps:
            averager.average_parameters(model.parameters())
        if step % args.eval_every != 0 and step < steps:
            continue
        if args.rank == 0:
            with torch.no_grad():
                accuracy[0] = (model(test_x).argmax(1) == test_y).float().mean()
        dist.broadcast(accuracy, 0)
        if accuracy.item() >= args.target_accuracy:
            break

    dist.destroy_process_group()
    if args.report:
        args.report.write_text(json.dumps({"test_accuracy": accuracy.item()}))


if __name__ == "__main__":
    main()
