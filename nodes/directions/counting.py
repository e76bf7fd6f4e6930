"""Splits a covariance into signal and noise."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

_DEAD = 1e-3  # of the median channel's power
_FAINTEST = 0.1  # of the noise, after the array's gain: real receivers' noise is no whiter than this


class Split(NamedTuple):
    """The eigenpairs of the living channels' covariance, after dividing each channel by its `scale`."""

    alive: np.ndarray
    values: np.ndarray  # falling
    vectors: np.ndarray  # one a row
    rank: int  # how many stand out of the noise
    scale: np.ndarray


def split(R: np.ndarray, snapshots: float, precision: float) -> Split | None:
    """None if fewer than two channels live. Noise that differs between channels is evened out."""
    power = np.real(R.diagonal())
    alive = power > _DEAD * np.sort(power)[len(power) // 2]
    if not alive.all():
        R = R[np.ix_(alive, alive)]
    if len(R) < 2:
        return None
    plain = _decompose(R, alive, np.ones(len(R)), snapshots, precision)
    if not plain.rank or (plain.rank == 1 and plain.values[0] > 10 * plain.values[1]):
        return plain
    even = _decompose(R, alive, _noise_levels(R, snapshots, precision), snapshots, precision)
    return even if even.rank < plain.rank else plain


def signal_rank(values: np.ndarray, snapshots: float, eager: bool = False) -> int:
    """The last of these falling eigenvalues that is too large to be the top one of white noise.

    `eager` is for sources that are known to be there: noise then passes about once in 100 times.
    """
    n = len(values)
    means = np.cumsum(values[::-1])[::-1] / np.arange(n, 0, -1)
    above = np.flatnonzero(values > means * _thresholds(n, float(f"{snapshots:.3g}"), eager))
    return int(above[-1]) + 1 if len(above) else 0


@lru_cache(256)
def _thresholds(n: int, snapshots: float, eager: bool) -> np.ndarray:
    """For each eigenvalue, over the mean from it on: the far tail of the Tracy-Widom law."""
    left = np.maximum(snapshots - np.arange(n), 1e-9)
    a, b = np.sqrt(left), np.sqrt(np.arange(n, 0, -1))
    edge, width = (a + b) ** 2 / left, (a + b) * np.cbrt(1 / a + 1 / b) / left
    return edge if eager else np.maximum(edge + 2 * width, 1 + _FAINTEST)


def _decompose(R: np.ndarray, alive: np.ndarray, scale: np.ndarray, snapshots: float, eps: float) -> Split:
    values, vectors = np.linalg.eigh(R / (scale[:, None] * scale))
    values = np.maximum(values[::-1], eps * values[-1])
    return Split(alive, values, vectors.T[::-1], signal_rank(values, snapshots), scale)


def _noise_levels(R: np.ndarray, snapshots: float, precision: float) -> np.ndarray:
    """Each channel's noise amplitude, from the part of it that the other channels cannot predict."""
    n, power = len(R), np.real(R.diagonal())
    if n < 4 or snapshots < 4 * n:
        return np.sqrt(power)
    values, vectors = np.linalg.eigh(R / np.sqrt(power[:, None] * power))
    noise = unpredicted = power / (abs(vectors) ** 2 @ (1 / np.maximum(values, precision * values[-1])))
    for _ in range(3):  # strong sources add to that part, by each channel's leverage on them
        values, vectors = np.linalg.eigh(R / np.sqrt(noise[:, None] * noise))
        strong = values > 2
        leverage = abs(vectors[:, strong]) ** 2 @ (1 - 1 / values[strong])
        noise = unpredicted * np.maximum(1 - leverage, 0.05)
    return np.sqrt(noise)
