"""The periodogram of a residual. Places are in bins: cycles over the whole length."""

from functools import lru_cache
from math import prod

import numpy as np

from .hankel import fast_length
from .peaks import add_power, evenness, gather, local_maxima

_WIDE = 64  # bins whose typical power a peak must stand out of
_BAND = 16  # bins in each band of the test for whiteness


class Periodogram:
    """`power` is what a steady line at each frequency would take from `residual` (channels, *shape)."""

    def __init__(self, residual: np.ndarray, each: float, finer: int = 2) -> None:
        self.shape, self.real = residual.shape[1:], residual.dtype.kind != "c"
        self.lengths, self.padded, sizes = _sizes(self.shape, finer)
        self.power = np.zeros(prod(sizes))
        at_once = max(2**20 // len(self.power), 1)
        for first in range(0, len(residual), at_once):
            spectra = residual[first : first + at_once]
            for axis, length in enumerate(sizes, 1):
                spectra = np.fft.fft(spectra, length, axis)
            add_power(spectra.reshape(len(spectra), -1), (1 + self.real) / each, self.power)

    def peaks(self, above: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Places (peaks, dimensions), heights, and the geometric mean of the power around each.

        They come tallest first. Of real data's mirror images, one is given.
        """
        found = local_maxima(self.power, self.padded, self.lengths, above, self.real, _box(self.shape, _WIDE))
        if len(found) > 1:
            found = found.take(found[:, 0].argsort()[::-1], 0)
        return found[:, 2:].copy(), found[:, 0].copy(), found[:, 1]

    def around(self, places: np.ndarray, bins: int) -> tuple[np.ndarray, np.ndarray]:
        """The power in about so many bins around each place, (places, bins), and those bins' offsets."""
        offsets = _box(self.shape, bins)
        return gather(self.power, self.padded, self.lengths, np.ascontiguousarray(places), offsets), offsets

    def evenness(self) -> tuple[np.ndarray, int, float, float]:
        """The correlation of neighbouring samples along each axis; the number of bands; and the mean and
        the largest deviance of a band's power from the average, for each bin in it."""
        return evenness(self.power, self.padded, self.lengths, round(_BAND ** (1 / len(self.shape))))


def wrapped(bins: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Into [−length/2, length/2)."""
    return (bins + lengths / 2) % lengths - lengths / 2


@lru_cache(maxsize=64)
def _sizes(shape: tuple[int, ...], finer: int) -> tuple[np.ndarray, np.ndarray, list[int]]:
    padded = [fast_length(finer * n) for n in shape]
    return np.array(shape, float), np.array(padded), padded


@lru_cache(maxsize=64)
def _box(shape: tuple[int, ...], bins: int) -> np.ndarray:
    sides = [min(round(bins ** (1 / len(shape))), n) for n in shape]
    return np.ascontiguousarray(np.indices(sides).reshape(len(shape), -1).T - (np.array(sides) - 1) / 2)
