"""The leading eigenvectors of covariance matrices."""

import numpy as np

from ...pipeline import read_only
from ..jit import kernel

_LANES = 32  # matrices that `_squarings` works on side by side


def leading(R: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues (reports, bins, rank), falling, and eigenvectors (reports, bins, n, rank) of R."""
    reports, bins, n, _ = R.shape
    if rank == 1 and bins >= 8 and n <= 32 and R.dtype.kind == "c":
        vectors = np.empty((reports, bins, n, 1), R.dtype)
        real = np.finfo(R.dtype).dtype
        values = np.empty((reports, bins, 1), real)
        _squarings(read_only(R.view(real)), values, vectors.view(real))
        return values, vectors
    values, vectors = np.linalg.eigh(R)
    return values[..., ::-1][..., :rank], vectors[..., ::-1][..., :rank]


@kernel
def _squarings(R: np.ndarray, values: np.ndarray, vectors: np.ndarray) -> None:
    """Power iteration by squaring, so k steps do the work of 2ᵏ. Complex numbers come as pairs of floats.

    Each vector lane holds one bin. A has trace 1, so it has rank one when its square has trace 1 too.
    """
    reports, bins, n, _ = R.shape
    A, B = np.zeros((n, 2 * n, _LANES), R.dtype), np.zeros((n, 2 * n, _LANES), R.dtype)
    scale, re, im = np.empty(_LANES, R.dtype), np.empty(_LANES, R.dtype), np.empty(_LANES, R.dtype)
    for report in range(reports):
        for first in range(0, bins, _LANES):
            count = min(_LANES, bins - first)
            for lane in range(count):
                trace = 0.0
                for i in range(n):
                    trace += R[report, first + lane, i, 2 * i]
                gain = 1 / trace if trace > 1e-300 else 0.0
                for i in range(n):
                    for j in range(2 * n):
                        A[i, j, lane] = R[report, first + lane, i, j] * gain
            for _ in range(16):
                for lane in range(count):
                    scale[lane] = 0
                for i in range(n):
                    for j in range(2 * n):
                        for lane in range(count):
                            scale[lane] += A[i, j, lane] * A[i, j, lane]
                unsettled = 0
                for lane in range(count):
                    unsettled += 0 < scale[lane] < 0.9995
                    scale[lane] = 1 / scale[lane] if scale[lane] > 0 else 0
                for i in range(n):
                    for j in range(i + 1):
                        for lane in range(_LANES):
                            re[lane] = im[lane] = 0
                        for k in range(n):
                            for lane in range(count):
                                a, b = A[i, 2 * k, lane], A[i, 2 * k + 1, lane]
                                c, d = A[j, 2 * k, lane], A[j, 2 * k + 1, lane]
                                re[lane] += a * c + b * d
                                im[lane] += b * c - a * d
                        for lane in range(count):
                            B[i, 2 * j, lane] = B[j, 2 * i, lane] = re[lane] * scale[lane]
                            B[j, 2 * i + 1, lane] = -im[lane] * scale[lane]
                            B[i, 2 * j + 1, lane] = im[lane] * scale[lane]
                A, B = B, A
                if not unsettled:
                    break
            for lane in range(count):
                f, best, norm, value = first + lane, 0, 0.0, 0.0
                for i in range(n):
                    if A[i, 2 * i, lane] > A[best, 2 * best, lane]:
                        best = i
                for j in range(2 * n):
                    norm += A[best, j, lane] ** 2
                gain = 1 / np.sqrt(norm) if norm > 0 else 0.0
                for i in range(n):
                    vectors[report, f, i, 0] = A[i, 2 * best, lane] * gain
                    vectors[report, f, i, 1] = A[i, 2 * best + 1, lane] * gain
                    value += R[report, f, best, 2 * i] * vectors[report, f, i, 0]
                    value -= R[report, f, best, 2 * i + 1] * vectors[report, f, i, 1]
                if norm == 0:
                    vectors[report, f, best, 0] = 1
                values[report, f, 0] = value / vectors[report, f, best, 0]
