"""The periodogram of a residual, and its peaks. Places are in bins: cycles over the whole length."""

from functools import lru_cache

import numpy as np

from ..jit import kernel
from .hankel import fast_length


class Periodogram:
    """`power` is what a steady line at each frequency would take from `residual` (channels, *shape)."""

    def __init__(self, residual: np.ndarray, each: float) -> None:
        self.shape, self.real = residual.shape[1:], residual.dtype.kind != "c"
        self.lengths, self.padded = _sizes(self.shape)
        self.power = np.zeros(self.padded.prod())
        at_once = max(2**20 // len(self.power), 1)
        for first in range(0, len(residual), at_once):
            spectra = residual[first : first + at_once]
            for axis, length in enumerate(self.padded.tolist()):
                spectra = np.fft.fft(spectra, length, axis + 1)
            _add_power(spectra.reshape(len(spectra), -1), (1 + self.real) / each, self.power)

    def peaks(self, above: float) -> tuple[np.ndarray, np.ndarray]:
        """Places (peaks, dimensions) and heights, tallest first. Of real data's mirror images, one."""
        places, heights = _peaks(self.power, self.padded, self.lengths, above, self.real)
        order = (-heights).argsort()
        return places[order], heights[order]

    def around(self, places: np.ndarray, bins: int) -> tuple[np.ndarray, np.ndarray]:
        """The power in about so many bins around each place, (places, bins), and those bins' offsets."""
        offsets = _box(self.shape, bins)
        return _gather(self.power, self.padded, self.lengths, np.ascontiguousarray(places), offsets), offsets


def wrapped(bins: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Into [−length/2, length/2)."""
    return (bins + lengths / 2) % lengths - lengths / 2


@lru_cache(maxsize=64)
def _sizes(shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    return np.array(shape, float), np.array([fast_length(2 * n) for n in shape])


@lru_cache(maxsize=64)
def _box(shape: tuple[int, ...], bins: int) -> np.ndarray:
    sides = [min(round(bins ** (1 / len(shape))), n) for n in shape]
    return np.ascontiguousarray(np.indices(sides).reshape(len(shape), -1).T - (np.array(sides) - 1) / 2)


@kernel
def _add_power(spectra: np.ndarray, scale: float, power: np.ndarray) -> None:
    for c in range(len(spectra)):
        for i in range(len(power)):
            power[i] += scale * (spectra[c, i].real ** 2 + spectra[c, i].imag ** 2)


@kernel
def _peaks(
    power: np.ndarray, padded: np.ndarray, lengths: np.ndarray, above: float, real: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Local maxima, refined by a parabola through the logarithms along each axis."""
    most = len(power) // 2 + 1
    places, heights, count = np.empty((most, len(padded))), np.empty(most), 0
    for i in range(len(power)):
        height = centre = power[i]
        if centre <= 0.7 * above:
            continue
        stride, mirror = 1, 0
        for d in range(len(padded) - 1, -1, -1):
            n = padded[d]
            k = i // stride % n
            before, after = power[i + ((k - 1) % n - k) * stride], power[i + ((k + 1) % n - k) * stride]
            if before >= centre or after > centre:
                height = 0.0
                break
            low, high = np.log(max(before / centre, 0.05)), np.log(max(after / centre, 0.05))
            shift = 0.5 * (low - high) / (low + high)
            height *= np.exp(0.25 * (high - low) * shift)
            places[count, d] = (k + shift - n * (2 * k >= n)) * lengths[d] / n
            mirror += (n - k) % n * stride
            stride *= n
        if height > above and not (real and mirror < i):
            heights[count] = height
            count += 1
    return places[:count], heights[:count]


@kernel
def _gather(
    power: np.ndarray, padded: np.ndarray, lengths: np.ndarray, places: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    out = np.empty((len(places), len(offsets)))
    for k in range(len(places)):
        for j in range(len(offsets)):
            i = 0
            for d in range(len(padded)):
                turns = (places[k, d] + offsets[j, d]) / lengths[d] + 0.5 / padded[d]
                i = i * padded[d] + min(int((turns - np.floor(turns)) * padded[d]), padded[d] - 1)
            out[k, j] = power[i] + 1e-300
    return out


@kernel
def distinct(
    places: np.ndarray, heights: np.ndarray, lengths: np.ndarray, leakage: float, width: float, most: int
) -> np.ndarray:
    """Those peaks, tallest first, that cannot be the skirts or false copies of taller ones."""
    chosen, count = np.empty(most, np.int64), 0
    for j in range(len(heights)):
        leaked = 0.0
        for i in range(min(j, 64)):
            skirt = 1.0
            for d in range(len(lengths)):
                apart = abs(places[i, d] - places[j, d])
                skirt *= min(1.0, width / min(apart, abs(lengths[d] - apart)))
            leaked = max(leaked, heights[i] * (skirt + leakage) ** 2)
        if count < most and heights[j] > 4 * leaked:
            chosen[count] = j
            count += 1
    return chosen[:count]
