"""EMaC: the completion whose Hankel matrix has the least nuclear norm (Chen and Chi, ICML 2013)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..jit import kernel
from .grid import Grid
from .hankel import Hankel


@dataclass(frozen=True)
class Completion:
    filled: np.ndarray
    gap: float
    """The relative duality gap."""
    converged: bool


def emac(x: ArrayLike, noise: float = 0.0, channels: bool = False, *, tolerance: float = 1e-4) -> Completion:
    """Minimise ‖H(z)‖* subject to ‖z − x‖ ≤ `noise` on the samples of `x` that are not NaN."""
    grid = Grid(x, channels)
    y, seen = grid.values.ravel().astype(complex), grid.seen.ravel()
    if np.linalg.norm(y) * grid.scale <= noise:
        return Completion(grid.restore(0 * y), 0.0, True)
    hankel = Hankel(grid.values.shape)
    m, z = y[hankel.index], y.copy()
    tau = 0.1 * np.linalg.norm(m, 2)
    w, delta = hankel.copies.ravel(), noise / grid.scale
    gap = np.inf
    for _ in range(250):
        dual = _steps(m, z, y, seen, hankel.index, w, tau, delta, 12)
        pull = hankel.adjoint(dual).ravel()[seen]
        bound = (np.vdot(pull, y[seen]).real - delta * np.linalg.norm(pull)) / np.linalg.norm(dual, 2)
        if (gap := float(1 - bound / np.linalg.norm(z[hankel.index], "nuc"))) <= tolerance:
            break
    return Completion(grid.restore(z), gap, gap <= tolerance)


@kernel
def _steps(m, z, y, seen, index, w, tau, delta, count):  # noqa: ANN001, ANN202
    rows, columns = m.shape
    dual = np.empty_like(m)
    for _ in range(count):
        power, u = np.linalg.eigh(np.dot(m, np.conj(m).T))
        scaled = np.conj(u)
        for i in range(rows):
            for k in range(rows):
                scaled[i, k] *= 1 - tau / np.sqrt(max(power[k], tau**2))
        low = np.dot(np.dot(u, scaled.T), m)
        z.fill(0)
        for i in range(rows):
            for j in range(columns):
                z[index[i, j]] += (2 * low[i, j] - m[i, j]) / w[index[i, j]]
        multiplier = 0.0
        for _ in range(50 if delta else 0):
            norm = slope = 0.0
            for a in range(len(z)):
                if seen[a]:
                    part = abs(z[a] - y[a]) ** 2 * (w[a] / (w[a] + multiplier)) ** 2
                    norm += part
                    slope += part / (w[a] + multiplier)
            if norm <= delta**2 * (1 + 1e-9):
                break
            multiplier += (np.sqrt(norm) / delta - 1) * norm / slope
        for a in range(len(z)):
            if seen[a]:
                z[a] = y[a] + (z[a] - y[a]) * (w[a] / (w[a] + multiplier) if delta else 0.0)
        for i in range(rows):
            for j in range(columns):
                change = z[index[i, j]] - low[i, j]
                dual[i, j] = m[i, j] - low[i, j] + change
                m[i, j] += 1.6 * change
    return dual
