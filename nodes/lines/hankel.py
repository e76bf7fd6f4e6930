"""The multi-fold Hankel matrix H(x) of an array."""

import numpy as np


class Hankel:
    """H(x)[i, j] = x[i + j], for multi-indices i within the pencil. Channels stand side by side."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        pencil = (*((n + 1) // 2 for n in shape[:-1]), 1)
        flat = np.arange(np.prod(shape)).reshape(shape)
        rows = flat[tuple(slice(k) for k in pencil)].ravel()
        columns = flat[tuple(slice(n - k + 1) for n, k in zip(shape, pencil, strict=True))].ravel()
        self.index = rows[:, None] + columns
        self.copies = np.bincount(self.index.ravel())

    def adjoint(self, matrix: np.ndarray) -> np.ndarray:
        index, values = self.index.ravel(), matrix.ravel()
        return np.bincount(index, np.real(values)) + 1j * np.bincount(index, np.imag(values))
