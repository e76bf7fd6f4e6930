"""A user's array, checked and put in the one form that all solvers take."""

import copy
import math

import numpy as np
from numpy.typing import ArrayLike

from ...pipeline import InputError

MAX_VALUES = 2**24
MAX_DIMENSIONS = 4


class TooFewSamples(InputError):
    """A stream passes over such a window."""


class Grid:
    """`values` (*shape, channels) in double precision, below 2 in size, and 0 where not `seen`."""

    def __init__(self, x: ArrayLike, channels: bool = False) -> None:
        array = np.asarray(x)
        if array.dtype.kind not in "iufc" or array.ndim < 1 + channels:
            wanted = "(samples, channels)" if channels else "(samples,), or with more axes"
            raise InputError(f"x must be numbers of shape {wanted}, not {array.dtype} {array.shape}")
        self.real = array.dtype.kind != "c"
        self.precision = 2e-7 if array.dtype.char in "efF" else 1e-10
        """What is smaller than this is rounding, not signal."""
        self._given_shape = array.shape
        axes, self.channels = (array.shape[:-1], array.shape[-1]) if channels else (array.shape, 1)
        self.shape: tuple[int, ...] = tuple(n for n in axes if n != 1) or (1,)
        check_size(self.shape, self.channels)
        values = array.astype(float if self.real else complex, order="C").reshape(*self.shape, self.channels)
        self.seen = np.isfinite(values)
        if hasattr(x, "mask") and isinstance(x, np.ma.MaskedArray):
            self.seen &= ~np.ma.getmaskarray(x).reshape(values.shape)
        self.count = int(np.count_nonzero(self.seen))
        if not self.count:
            raise TooFewSamples("all samples are missing: give some that are not NaN")
        self.complete = self.count == values.size
        if not self.complete:
            values = np.where(self.seen, values, 0)
        exponent = math.frexp(abs(values.view(float)).max())[1] - 1
        self.scale = 2.0 ** max(exponent, -1000)  # a power of two, so nothing is rounded
        values *= 1 / self.scale
        self.values = values

    def with_values(self, values: np.ndarray, seen: np.ndarray | None = None) -> "Grid":
        """Other values on this grid, in its units."""
        other = copy.copy(self)
        other.seen = self.seen if seen is None else seen
        other.values = np.multiply(values, other.seen, order="C")
        other.count = int(np.count_nonzero(other.seen))
        other.complete = other.count == values.size
        return other

    def restore(self, values: np.ndarray) -> np.ndarray:
        """Values on this grid, in the user's shape and units."""
        return (np.real(values) if self.real else values).reshape(self._given_shape) * self.scale


def check_size(shape: tuple[int, ...], channels: int) -> None:
    if not (size := math.prod(shape) * channels):
        raise InputError("there are no samples: the array is empty")
    if size > MAX_VALUES:
        raise InputError(f"{size} values are too many at once (the limit is {MAX_VALUES}): use windows")
    if len(shape) > MAX_DIMENSIONS:
        raise InputError(f"lines can have at most {MAX_DIMENSIONS} dimensions, not {len(shape)}")
