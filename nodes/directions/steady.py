"""Several steady sources at once, such as machines: they share every cell, so none wins a cell's vote.

Their covariances still have one eigenvalue a source. Where MUSIC finds that many deep nulls in common to
the bins, they are the answer. Echoes and background noise leave no such nulls.
"""

import math

import numpy as np

from ..jit import lean_kernel
from .geometry import Found, Geometry
from .sphere import move, on_rim, tangents

_BINS, _MOST_VALUES = 40, 2**21  # bins looked at, and a limit that leaves fewer to a large array
_DEPTH = 0.1  # of a null, beside the mean over all directions
_RETRY = 5  # reports from a failed search to the next


class Steady:
    """Keeps the covariances of a few bins, with the full memory and with a sixth of it."""

    def __init__(self, geometry: Geometry, turns: np.ndarray, grid: np.ndarray) -> None:
        self._geometry, self._all_turns, self._grid = geometry, turns, grid
        self._range, self._wait = (0, 0), 0
        self._last: Found | None = None

    def tune(self, bins: tuple[int, int], beta: float) -> None:
        self._beta, n = beta, len(self._geometry.points)
        if bins != self._range:
            count = min(_BINS, bins[1] - bins[0], _MOST_VALUES // (n * (50 * n + len(self._grid))))
            self._range, self._bins = bins, np.linspace(bins[1] - 1, bins[0], count).round().astype(np.intp)
            self._phases = 2 * np.pi * self._all_turns[self._bins, None, None] * self._geometry.points
            (self._R, self._late), self._weights = np.zeros((2, count, n, n), complex), np.zeros((2, 2))

    def add(self, frames: np.ndarray) -> None:
        _accumulate(frames, self._bins, self._beta, self._R, self._weights[0])
        _accumulate(frames, self._bins, self._beta**6, self._late, self._weights[1])

    def locate(self, sources: int | None) -> Found | None:
        """None unless there are two sources or more."""
        self._wait -= 1
        if self._wait > 0 or sources == 1:
            return None
        self._last = self._search(sources)
        self._wait = 0 if self._last else _RETRY
        return self._last

    def _search(self, sources: int | None) -> Found | None:
        power = np.real(self._R.diagonal(axis1=1, axis2=2)).sum(0)
        alive = power > 1e-3 * power.sum() / len(power)
        n, snapshots = int(alive.sum()), self._weights[0, 0] ** 2 / (self._weights[0, 1] + 1e-30)
        if n < 3 or snapshots < max(n + 2, 8) or len(self._R) < 8:
            return None
        values, vectors = np.linalg.eigh(R := self._R[:, alive][:, :, alive])  # rising
        values = np.maximum(values, 1e-3 * values[:, -1:] + 1e-300)  # a frame's edges leak about this much
        below = values.cumsum(1)[:, :-1] / np.arange(1, n)
        above = values[:, 1:] > 2 * (1 + math.sqrt(n / snapshots)) ** 3 * below
        ranks = np.logical_or.accumulate(above, axis=1).sum(1)
        count = sources or int(np.sort(ranks)[2 * len(ranks) // 3])
        if not 2 <= count < n or (clear := ranks >= count).sum() < len(ranks) / 5:
            return None
        phases = self._phases[clear][:, alive]
        U, C = self._nulls(vectors[clear, :, : n - count].conj().mT, phases, count)
        if len(U) < count:
            return None
        unmix, total = np.linalg.pinv(_waves(phases, U), 0.05), values[clear].sum(1)[:, None] / n
        recent = self._late[clear][:, alive][:, :, alive] * (self._weights[0, 0] / self._weights[1, 0])
        usual, late = np.median((unmix @ [R[clear], recent] * unmix.conj()).sum(3).real / total, axis=1)
        if (late < 0.4 * usual).any():  # one of them has stopped or moved on
            return None
        order = np.argsort(-usual)
        return Found(U[order], C[order], usual[order] / max(usual.sum(), 1))

    def _nulls(self, noise: np.ndarray, phases: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Up to `count` deep nulls of the noise vectors (bins, vectors, n), and their covariances."""
        again = self._last is not None and len(self._last.strength) == count
        grid = self._grid[:: len(self._grid) // 32 + 1] if again else self._grid
        heights = (abs(noise @ _waves(phases, grid)) ** 2).sum(1)  # (bins, G)
        usual = len(heights) * heights.mean(1, keepdims=True)
        starts = self._last.directions if self._last and again else grid[np.argsort((heights / usual).sum(0))]
        U, C, depths = self._descend(noise / np.sqrt(usual)[..., None], phases, starts[: 10 * count].copy())
        seen, kept = U[:, : self._geometry.seen_axes], []
        for k in np.argsort(depths).tolist():
            apart = np.linalg.norm(seen[kept] - seen[k], axis=1) > 0.5 * min(self._geometry.lobe, 0.4)
            if depths[k] < _DEPTH and len(kept) < count and apart.all():
                kept.append(k)
        return U[kept], C[kept]

    def _descend(self, noise: np.ndarray, phases: np.ndarray, U: np.ndarray) -> tuple[np.ndarray, ...]:
        """Gauss-Newton from each row of U: the nulls, their covariances, and depths (inf if unsettled)."""
        shape, T, steps = self._geometry.shape, np.empty((len(U), 2, 3)), 0
        moved = np.full(len(U), np.inf)
        while True:
            for u, t in zip(U, T, strict=True):
                tangents(u, shape, 0.05, t)
            a = _waves(phases, U)
            residual = noise @ a  # (bins, noise vectors, starts)
            J = np.stack([noise @ (1j * (phases @ T[:, t].T) * a) for t in range(2)])
            pulls = (J.conj() * residual).sum(2).real.T  # (starts, bins, 2)
            H = np.einsum("afik,bfik->kab", J.conj(), J).real + 1e-9 * np.eye(2)
            shifts = -pulls @ np.linalg.inv(H)
            settled, before = moved < 0.03 * min(self._geometry.lobe, 1), U[:, :2].copy()
            if (steps := steps + 1) > 5 or settled.all():
                return U, shifts.mT @ shifts, np.where(settled, (abs(residual) ** 2).sum((0, 1)), np.inf)
            for k, (outwards, around) in enumerate(shifts.sum(1).tolist()):
                pinned = outwards > 0 and on_rim(U[k], shape)
                step = (0.0, -pulls[k, :, 1].sum() / H[k, 1, 1]) if pinned else (outwards, around)
                move(U[k], shape, T[k], *step)
            moved = np.linalg.norm(U[:, :2] - before, axis=1)


def _waves(phases: np.ndarray, directions: np.ndarray) -> np.ndarray:
    angle = (phases @ directions.T).astype(np.float32)
    return np.cos(angle) + 1j * np.sin(angle)


@lean_kernel
def _accumulate(x: np.ndarray, bins: np.ndarray, beta: float, R: np.ndarray, weights: np.ndarray) -> None:
    for t in range(len(x)):
        weights[0], weights[1] = beta * weights[0] + 1, beta * beta * weights[1] + 1
        for k in range(len(bins)):
            f, keep = bins[k], beta if R[k, 0, 0].real + R[k, 1, 1].real > 1e-200 else 0.0
            for i in range(x.shape[2]):
                for j in range(i + 1):
                    product = np.complex128(x[t, f, i]) * x[t, f, j].conjugate()
                    R[k, i, j] = keep * R[k, i, j] + (product if abs(product.real) < 1e300 else 0)
                    R[k, j, i] = R[k, i, j].conjugate()
