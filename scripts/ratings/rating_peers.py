"""Two usual models of ratings, to compare trainer with. Each returns its RMSE on the test ratings."""
from typing import NamedTuple

import numpy as np
import torch
from torch import nn


class Ratings(NamedTuple):
    """The users and the items are numbered together, so that one table has a row for each."""

    pairs: np.ndarray  # [ratings, 2]
    values: np.ndarray


def rmse(guesses: np.ndarray, train: Ratings, test: Ratings) -> float:
    within_range = guesses.clip(train.values.min(), train.values.max())
    return float(np.sqrt(np.mean((within_range - test.values) ** 2)))


def biases(train: Ratings, test: Ratings, rows: int) -> float:
    """Fit the mean and a bias for each user and item by alternating least squares, as Surprise's baseline does."""
    rounds = 10
    penalties = {1: 10, 0: 15}  # for the items' column and for the users'
    mean = train.values.mean()
    bias = np.zeros(rows)
    for _ in range(rounds):
        for column, penalty in penalties.items():
            own, other = train.pairs[:, column], train.pairs[:, 1 - column]
            sums = np.bincount(own, train.values - mean - bias[other], rows)
            counts = np.bincount(own, minlength=rows)
            bias = np.where(counts > 0, sums / (penalty + counts), bias)
    return rmse(mean + bias[test.pairs].sum(1), train, test)


def svd(train: Ratings, test: Ratings, rows: int) -> float:
    """Fit a matrix factorization with biases by SGD, with the default settings of Surprise's SVD."""
    factors, rate, penalty, epochs, batch = 100, 0.005, 0.02, 20, 256
    torch.manual_seed(0)
    torch.set_num_threads(1)
    # A row is its factors and then its bias.
    start = torch.cat([0.1 * torch.randn(rows, factors), torch.zeros(rows, 1)], 1)
    table = nn.Embedding.from_pretrained(start, freeze=False, sparse=True)
    optimizer = torch.optim.SGD(table.parameters(), rate)
    mean = float(train.values.mean())

    def guess(used: torch.Tensor) -> torch.Tensor:
        vectors, offsets = used.split([factors, 1], 2)
        user, item = vectors.unbind(1)
        return mean + offsets.sum((1, 2)) + (user * item).sum(1)

    pairs, values = torch.from_numpy(train.pairs), torch.from_numpy(train.values).float()
    for _ in range(epochs):
        for chosen in torch.randperm(len(pairs)).split(batch):
            used = table(pairs[chosen])
            # The loss is a sum, so that the rate is for each rating.
            loss = (guess(used) - values[chosen]).square().sum() + penalty * used.square().sum()
            (loss / 2).backward()
            optimizer.step()
            optimizer.zero_grad()
    with torch.no_grad():
        return rmse(guess(table(torch.from_numpy(test.pairs))).numpy(), train, test)
