"""The sizes, the schedule and the text of nanoGPT's recipe for a CPU, which the PyTorch and JAX peers share."""
import math
from pathlib import Path

import numpy as np

CONTEXT, WIDTH, HEADS, DEPTH = 64, 128, 4, 4
PEAK_RATE, LAST_RATE, RAMP_STEPS, RECIPE_STEPS = 1e-3, 1e-4, 100, 2000


def learning_rate(step: int) -> float:
    rising = PEAK_RATE * (step + 1) / (RAMP_STEPS + 1)
    done = min(1, (step - RAMP_STEPS) / (RECIPE_STEPS - RAMP_STEPS))
    falling = LAST_RATE + (PEAK_RATE - LAST_RATE) * math.cos(done * math.pi / 2) ** 2
    return rising if step < RAMP_STEPS else falling


def read_text(path: Path) -> tuple[int, np.ndarray, np.ndarray]:
    """Return the number of symbols, the codes to train on, and the codes of the last tenth, which is held out."""
    alphabet, codes = np.unique(np.fromfile(path, np.uint8), return_inverse=True)
    cut = len(codes) * 9 // 10
    return len(alphabet), codes[:cut], codes[cut:]
