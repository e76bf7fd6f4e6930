"""A user's array, checked and put in the one form that all solvers take."""

import numpy as np
from numpy.typing import ArrayLike

from ...pipeline import InputError


class Grid:
    """`values` (*shape, channels) in double precision, at most 1 in size, and 0 where not `seen`."""

    def __init__(self, x: ArrayLike, channels: bool = False) -> None:
        array = np.asarray(x)
        if array.dtype.kind not in "iufc" or array.ndim < 1 + channels:
            wanted = "(samples, channels)" if channels else "(samples,), or with more axes"
            raise InputError(f"x must be numbers of shape {wanted}, not {array.dtype} {array.shape}")
        self.real = array.dtype.kind != "c"
        self._given_shape = array.shape
        axes, self.channels = (array.shape[:-1], array.shape[-1]) if channels else (array.shape, 1)
        self.shape: tuple[int, ...] = tuple(n for n in axes if n != 1) or (1,)
        values = array.astype(float if self.real else complex, order="C").reshape(*self.shape, self.channels)
        self.seen = np.isfinite(values)
        if isinstance(x, np.ma.MaskedArray):
            self.seen &= ~np.ma.getmaskarray(x).reshape(values.shape)
        self.count = int(np.count_nonzero(self.seen))
        if not self.count:
            raise InputError("all samples are missing: give some that are not NaN")
        values[~self.seen] = 0
        self.scale = 2.0 ** int(
            np.frexp(abs(values.view(float)).max())[1] - 1
        )  # exact, so nothing is rounded
        self.values = values / self.scale

    def restore(self, values: np.ndarray) -> np.ndarray:
        """Values on this grid, in the user's shape and units."""
        return (np.real(values) if self.real else values).reshape(self._given_shape) * self.scale
