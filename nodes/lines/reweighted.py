"""Completion by the log-det surrogate of rank: reweighted least squares, after Kümmerle and Verdun."""

from collections.abc import Callable

import numpy as np

from .grid import Grid
from .hankel import Hankel
from .progress import Progress

_FACTOR_VALUES = 2**21  # rank × samples: bounds both memory and the time of a step
_COOLING = 0.7  # of the smoothing ε, a step


def rank_limit(grid: Grid, hankel: Hankel, share: float) -> int:
    """The rank whose parameters would be this share of the samples, if the matrix and the memory allow it."""
    each = grid.channels + len(grid.shape)
    most = min(hankel.rows - 1, hankel.columns - 1, max(_FACTOR_VALUES // grid.values.size, 8), 160)
    return max(min(int(share * grid.count / each), most), 1)


def reweighted(
    grid: Grid, progress: Progress, share: float = 0.7, steps: int = 60
) -> tuple[np.ndarray, bool]:
    """The filled values, and whether they settled.

    Each step minimises ⟨H(z), P₁ H(z) P₂⟩ over the gaps, where P₁ and P₂ scale the singular directions
    above ε by ε/σ. As ε falls, more directions count as signal, so no rank need be given.
    """
    hankel, z = Hankel(grid.values.shape), grid.values.astype(complex)
    if grid.complete or not z.any():
        return grid.values, True
    most, gaps = rank_limit(grid, hankel, share), ~grid.seen
    U, sigma, V = hankel.leading(z, min(8, most + 2), sweeps=3)
    smoothing, change = sigma[0], np.inf
    for step in range(steps):
        progress("reweighting, step %d, change %.1e", step, change)
        cooled = max(_COOLING * smoothing, sigma[min(most, len(sigma) - 1)], 1e-7 * sigma[0])
        rank = int(np.count_nonzero(sigma > cooled))
        if 0 < rank < len(sigma) and sigma[rank] < 0.2 * cooled:  # nothing follows: the rank is found
            cooled = max(0.2 * cooled, 1e-7 * sigma[0])
        stuck, smoothing = cooled > 0.9 * smoothing, min(smoothing, cooled)
        rank = max(min(rank, most), 1)
        weighted = _weighting(hankel, U[:rank], V[:rank], np.maximum(1 - smoothing / sigma[:rank], 0))
        move = conjugate_gradients(lambda d, w=weighted: w(d) * gaps, -weighted(z) * gaps, 1 / hankel.copies)
        z = z + (np.real(move) if grid.real else move)
        change = float(np.linalg.norm(move) / np.linalg.norm(z))
        if stuck and change < 0.01 * smoothing / sigma[0] + 1e-9:
            return np.real(z) if grid.real else z, True
        U, sigma, V = hankel.leading(z, min(rank + 6 + rank // 2, most + 4), V)
    return np.real(z) if grid.real else z, False


def _weighting(
    hankel: Hankel, U: np.ndarray, V: np.ndarray, cut: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """z → H*(P₁ H(z) P₂), with P₁ = I − U cut Uᴴ and P₂ = I − V cut Vᴴ."""
    cut = cut[:, None]

    def weighted(z: np.ndarray) -> np.ndarray:
        spectrum = hankel.spectrum(z)
        left, right = cut * hankel.times(spectrum, V), cut * hankel.adjoint_times(spectrum, U)
        left -= (left @ U.conj().T * cut.T) @ U
        return hankel.copies * z - hankel.adjoint_of_factors(U, right) - hankel.adjoint_of_factors(left, V)

    return weighted


def conjugate_gradients(
    operator: Callable[[np.ndarray], np.ndarray],
    right: np.ndarray,
    scaling: np.ndarray | float = 1.0,
    steps: int = 12,
    tolerance: float = 0.05,
) -> np.ndarray:
    """Solve operator(x) = right, until the residual has fallen by `tolerance`."""
    x, direction = np.zeros_like(right), scaling * right
    size = first = np.vdot(right, direction).real
    for _ in range(steps):
        if size <= tolerance**2 * first:
            break
        image = operator(direction)
        if (curvature := np.vdot(direction, image).real) <= 0:
            break
        x, right = x + size / curvature * direction, right - size / curvature * image
        before, size = size, np.vdot(right, scaling * right).real
        direction = scaling * right + size / before * direction
    return x
