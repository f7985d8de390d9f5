"""Made-up clicks: 26 columns of ids, and whether there was a click."""
from pathlib import Path

import numpy as np

COLUMNS = 26
IDS_IN_COLUMN = 400_000


def make(examples: int, ids_in_column: int = IDS_IN_COLUMN) -> tuple[np.ndarray, np.ndarray]:
    """An id's chance is about one over its rank, and each id has a hidden effect on the odds of a click."""
    random = np.random.default_rng(1)
    rows = COLUMNS * ids_in_column
    ranks = (ids_in_column ** random.random((examples, COLUMNS))).astype(np.int64) - 1
    ids = random.permutation(rows)[ranks + ids_in_column * np.arange(COLUMNS)]
    log_odds = random.normal(0, 0.3, rows)[ids].sum(1) - 1
    return ids.astype(np.int32), random.logistic(size=examples) < log_odds


def write_csv(path: Path, ids: np.ndarray, clicks: np.ndarray) -> None:
    header = ",".join([*(f"c{i}" for i in range(COLUMNS)), "click"])
    np.savetxt(path, np.column_stack([ids, clicks]), "%d", ",", header=header, comments="")
