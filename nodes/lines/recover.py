"""Spectral lines, with their standard errors, from samples with gaps."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from .convex import emac
from .grid import Grid

Method = Literal["auto", "emac", "reweighted", "fit"]


@dataclass(frozen=True)
class LineSpectrum:
    """Lines amplitude · exp((−damping + 2πi · frequency) t + i · phase), strongest first."""

    frequency: np.ndarray
    """(lines,), or (lines, dimensions)."""
    frequency_std: np.ndarray
    damping: np.ndarray
    amplitude: np.ndarray
    """(lines,), or (lines, channels)."""
    phase: np.ndarray
    filled: np.ndarray


def recover_lines(
    x: ArrayLike,
    rate: ArrayLike = 1.0,
    method: Method = "auto",
    channels: bool = False,
    count: int | None = None,
) -> LineSpectrum:
    """Find the lines in `x`, where NaN marks a missing sample."""
    grid = Grid(emac(x, channels=channels).filled if method == "emac" else x, channels)
    size, dimensions = np.array(grid.shape), len(grid.shape)
    everywhere = np.indices(grid.shape).reshape(dimensions, -1).T
    rows = (grid.seen | ~grid.seen.any(tuple(range(dimensions)))).all(-1).ravel()
    t, y = everywhere[rows], grid.values.reshape(-1, grid.channels)[rows]

    def basis(f: np.ndarray, t: np.ndarray) -> np.ndarray:
        a = np.exp(2j * np.pi * t @ f.T)
        return np.hstack([a, a.conj(), np.ones((len(t), 1))]) if grid.real else a

    def fit(f: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        a = basis(f, t)
        inverse = np.linalg.pinv(a)
        c = inverse @ y
        slope = 2j * np.pi * np.einsum("mk,md,kc->mckd", a[:, : len(f)], t, c[: len(f)])
        slope = (2 * np.real(slope) if grid.real else slope).reshape(len(t), -1)
        return c, y - a @ c, (slope - a @ (inverse @ slope)).reshape(y.size, f.size)

    f = np.empty((0, dimensions))
    c, residual, slope = fit(f)
    while len(f) < (min(len(t) // 4, 12) if count is None else count):
        spread = np.zeros((len(rows), grid.channels), complex)
        spread[rows] = residual
        spectra = np.fft.fftn(spread.reshape(grid.values.shape), tuple(4 * size), tuple(range(dimensions)))
        power = (abs(spectra) ** 2).sum(-1)
        trial = np.vstack([f, np.unravel_index(power.argmax(), power.shape) / (4 * size)])
        for _ in range(5):
            _, left, j = fit(trial)
            step = np.linalg.lstsq(np.real(j.conj().T @ j), np.real(j.conj().T @ left.ravel()))[0]
            trial += np.clip(step.reshape(trial.shape), -0.25 / size, 0.25 / size)
        before, after = (np.linalg.norm(r) ** 2 + 1e-20 for r in (residual, fit(trial)[1]))
        if count is None and len(t) / (1 + grid.real) * np.log(before / after) < np.log(len(rows)) + 5.6:
            break
        f, (c, residual, slope) = trial, fit(trial)
    variance = np.mean(abs(residual) ** 2) / (2 - grid.real)
    std = np.sqrt(abs(variance * np.diag(np.linalg.pinv(np.real(slope.conj().T @ slope))))).reshape(f.shape)
    filled = np.where(grid.seen, grid.values, (basis(f, everywhere) @ c).reshape(grid.values.shape))
    f, c = (f + 0.5) % 1 - 0.5, c[: len(f)] * grid.scale * (1 + grid.real)
    if grid.real:
        f, c = np.where(f[:, :1] < 0, -f, f), np.where(f[:, :1] < 0, c.conj(), c)
    order = np.argsort(-np.linalg.norm(c, axis=1))
    f, std = ((v * np.asarray(rate))[order, 0 if dimensions == 1 else slice(None)] for v in (f, std))
    c = c[order] if channels else c[order, 0]
    return LineSpectrum(f, std, 0 * f, abs(c), np.angle(c), grid.restore(filled))
