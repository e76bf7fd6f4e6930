"""Picks the time-frequency cells that hold sound straight from a source.

A room's echoes come later than the sound itself, so a cell whose power has just jumped points at the
source. A tone never jumps, so a steady and coherent spectral peak counts too.
"""

import math
from typing import NamedTuple

import numpy as np

from ..jit import kernel

_RISE = 1.6  # of the leading eigenvalue over one frame, at least
_STEADY_FRAMES = 8
_TONE_WEIGHT = 0.1


class Cells(NamedTuple):
    """A ring of cells. Each is a bin's leading eigenvector, with all living sensors given the same size."""

    vectors: np.ndarray  # (capacity, 2, n) float32: real and imaginary parts
    bins: np.ndarray  # (capacity,) float32: a tone lies between bins
    weights: np.ndarray  # (capacity,) float32
    samples: np.ndarray  # (capacity,) int64: when

    @classmethod
    def empty(cls, capacity: int, sensors: int) -> "Cells":
        vectors = np.zeros((capacity, 2, sensors), np.float32)
        return cls(
            vectors,
            np.zeros(capacity, np.float32),
            np.zeros(capacity, np.float32),
            np.zeros(capacity, np.int64),
        )


@kernel
def gather(
    basis: np.ndarray,
    values: np.ndarray,
    power: np.ndarray,
    snapshots: np.ndarray,
    samples: np.ndarray,
    low: int,
    high: int,
    past: np.ndarray,
    vectors: np.ndarray,
    bins: np.ndarray,
    weights: np.ndarray,
    times: np.ndarray,
    total: int,
) -> int:
    """Add the cells of bins `low` to `high` to a ring that has had `total`, and return its new total.

    `past` (3, bins) holds each bin's last eigenvalue, its level, and for how many frames that has held.
    """
    frames, count, n, _ = basis.shape
    size = np.empty(n)
    for t in range(frames):
        first, heard = total, 0.0
        for f in range(count):
            value, before = values[t, f, 0], past[0, f]
            steady = 0.7 * past[1, f] < value < 1.4 * past[1, f]
            past[0, f] = value
            past[1, f] = 0.9 * past[1, f] + 0.1 * value if steady else value
            past[2, f] = past[2, f] + 1 if steady else 0
            weight, offset = 0.0, 0.0
            if value > _RISE * before:
                weight = (1 - before / value) ** 4
            elif past[2, f] >= _STEADY_FRAMES and 0 < f < count - 1 and snapshots[t, f] > 1.5:
                below, above = values[t, f - 1, 0], values[t, f + 1, 0]
                around = min(values[t, max(f - 3, 0), 0], values[t, min(f + 3, count - 1), 0])
                if value > below > 0 and value >= above > 0 and value > 5 * around:
                    weight = _TONE_WEIGHT
                    offset = 0.5 * math.log(above / below) / math.log(value / below * (value / above))
            if weight == 0 or not low <= f < high:
                continue
            trace, living = 0.0, 0
            for i in range(n):
                trace += power[t, f, i]
                size[i] = math.sqrt(basis[t, f, i, 0].real ** 2 + basis[t, f, i, 0].imag ** 2)
            for i in range(n):
                size[i] *= power[t, f, i] > 1e-3 * trace / n and size[i] > 1e-6
                living += size[i] > 0
            if living < 2:
                continue
            c = total % len(weights)
            for i in range(n):
                gain = 1 / (size[i] * living) if size[i] else 0.0
                vectors[c, 0, i] = basis[t, f, i, 0].real * gain
                vectors[c, 1, i] = basis[t, f, i, 0].imag * gain
            bins[c], weights[c], times[c] = f + offset, weight, samples[t]
            total += 1
            heard += weight
        for c in range(max(first, total - len(weights)), total):  # one bang must not outvote what follows
            weights[c % len(weights)] /= math.sqrt(1 + heard)
    return total
