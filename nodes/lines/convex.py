"""EMaC: the completion whose Hankel matrix has the least nuclear norm (Chen and Chi, ICML 2013)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ...pipeline import InputError
from .hankel import Hankel


@dataclass(frozen=True)
class Completion:
    filled: np.ndarray
    gap: float
    """The relative duality gap."""
    converged: bool


def emac(x: ArrayLike, noise: float = 0.0, channels: bool = False, *, tolerance: float = 1e-4) -> Completion:
    """Minimise ‖H(z)‖* subject to ‖z − x‖ ≤ `noise` on the samples of `x` that are not NaN."""
    x = np.asarray(x)
    seen = np.isfinite(x).ravel()
    if not seen.any():
        raise InputError("all samples are missing: there is nothing to complete")
    y = np.where(seen, x.ravel(), 0).astype(complex)
    if np.linalg.norm(y) <= noise:
        return Completion(np.zeros_like(x), 0.0, True)
    hankel = Hankel(x.shape if channels else (*x.shape, 1))
    w, m = hankel.copies, y[hankel.index]
    tau, z, gap = 0.1 * np.linalg.norm(m, 2), y, np.inf
    for step in range(1, 2001):
        power, u = np.linalg.eigh(m @ m.conj().T)
        low_rank = (u * (1 - tau / np.sqrt(np.maximum(power, tau**2)))) @ u.conj().T @ m
        z = hankel.adjoint(2 * low_rank - m) / w
        z[seen] = y[seen] + _within((z - y)[seen], w[seen], noise)
        change = z[hankel.index] - low_rank
        if step % 8 == 0:
            dual = m - low_rank + change
            pull = hankel.adjoint(dual)[seen]
            bound = (np.vdot(pull, y[seen]).real - noise * np.linalg.norm(pull)) / np.linalg.norm(dual, 2)
            gap = float(1 - bound / np.linalg.norm(z[hankel.index], "nuc"))
            if gap <= tolerance:
                break
        m += 1.6 * change
    return Completion((z if np.iscomplexobj(x) else np.real(z)).reshape(x.shape), gap, gap <= tolerance)


def _within(error: np.ndarray, w: np.ndarray, radius: float) -> np.ndarray:
    """The point nearest to `error`, under the weights `w`, in the ball of this radius."""
    if radius == 0:
        return np.zeros_like(error)
    multiplier, point = 0.0, error
    while (norm := np.linalg.norm(point)) > radius * (1 + 1e-9):
        multiplier += (norm / radius - 1) * norm**2 / np.sum(abs(point) ** 2 / (w + multiplier))
        point = error * w / (w + multiplier)
    return point
