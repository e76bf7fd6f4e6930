"""Directions from whole covariance matrices: narrowband data, and the classic spectra of any data."""

import math

import numpy as np

from ...pipeline import Message
from .counting import split
from .geometry import NOTHING, Found, Geometry
from .manifold import Manifold
from .narrowband import assess, locate
from .scanning import Scanner
from .wavering import Wavering


class Matrices:
    """Keeps the latest report as a matrix a bin, or for a summary the mean of all."""

    def __init__(
        self, geometry: Geometry, turns: np.ndarray, narrow: bool, method: str, summary: bool
    ) -> None:
        """`turns` are the bins' cycles a metre. If they are `narrow`, their matrices are added up."""
        self.geometry, self.turns, self.summary = geometry, turns, summary
        self.bins: tuple[int, int] = 0, len(turns)
        self._manifold = Manifold(geometry) if narrow else None
        self._scanner = Scanner(geometry, method)
        self._R: np.ndarray | None = None  # (bins, n, n)
        self._snapshots = self._precision = self._carried = 0.0
        self._stop: int | None = None
        self._shape, self._power = np.zeros(1), 0.0  # of the last report that had news
        self._wavering, self._parts = Wavering(), []

    def tune(self, bins: tuple[int, int], memory: float) -> None:
        self.bins = bins

    def take(self, message: Message, rows: slice) -> None:
        ends, meta = message["sample"], message.stream.meta
        for row in range(len(ends))[rows][0 if self.summary else -1 :]:
            R, snapshots = self._matrices(message, row), float(message["snapshots"][row].max())
            passed = int(ends[row]) - (message.start if self._stop is None else self._stop)
            if meta.get("whole") and not {"hop", "size"} & meta.keys() and passed <= 1:  # saved one by one
                passed = 10 * snapshots
            passed /= meta.get("hop", 1) if "frequencies" in meta else 1
            self._stop, self._carried = int(ends[row]), math.exp(-2 * passed / (snapshots or 1))
            snapshots *= not self._fading(R)
            news = min(passed, snapshots)
            if not self.summary or self._R is None or snapshots >= 0.8 * (self._snapshots + news):
                self._R, self._snapshots = R, snapshots  # in a summary, this report has forgotten little
            elif news:
                self._snapshots += news
                self._R = self._R + (R - self._R) * (news / self._snapshots)

    def _matrices(self, message: Message, row: int) -> np.ndarray:
        n = len(self.geometry.points)
        if message.stream.kind == "covariance":
            given = message["matrix"][row].reshape(-1, n, n)
            R = given / np.maximum(message["weight"][row], 1e-300).reshape(-1, 1, 1)
        else:
            given = message["basis"][row].reshape(len(self.turns), n, -1)
            noise = message["noise"][row].reshape(-1, 1, 1)
            excess = message["eigenvalues"][row].reshape(len(given), 1, -1) - noise
            alive = message["power"][row].reshape(-1, 1, n) > 0
            R = ((given * excess) @ given.conj().mT + noise * np.eye(n)) * (alive & alive.mT)
        self._precision = 10 * float(np.finfo(given.dtype).eps)
        return R if np.isfinite(R.sum()) else np.where(np.isfinite(R), R, 0)

    def _fading(self, R: np.ndarray) -> bool:
        """After exact zeros a covariance shrinks, noise and all, but never changes its shape."""
        power = float(R.trace(axis1=1, axis2=2).real.sum())
        shape = R / (power or 1)
        if power < self._power and abs(shape - self._shape).max() < 3 * self._precision:
            return power < 0.1 * self._power
        self._shape, self._power = shape, power
        return False

    def locate(self, now: int, sources: int | None) -> Found:
        self._parts = []
        if self._R is None or self._snapshots < 2:
            return NOTHING
        R, turns, snapshots = self._R[slice(*self.bins)], self.turns[slice(*self.bins)], self._snapshots
        if self._manifold:
            snapshots *= max(len(R) / 2, 1)  # tapered bins overlap, so only about half of them are news
            R, turns = R.mean(0, keepdims=True) if len(R) > 1 else R, [1 / self.geometry.wavelength]
            self._wavering.add(R[0], snapshots, self._carried, self._precision)
            snapshots = max(snapshots / self._wavering.repeats, 2)
        splits = [split(matrix, snapshots, self._precision) for matrix in R]
        self._parts = [(turn, part) for turn, part in zip(turns, splits, strict=True) if part]
        if not self._parts:
            return NOTHING
        if self._manifold and self._scanner.method == "auto":
            found = locate(self._manifold, self._parts[0][1], snapshots, sources)
            self._scanner.load(self._parts, None)
            return found
        self._scanner.load(self._parts, sources)
        found = self._scanner.peaks()
        return (
            assess(self._manifold, self._parts[0][1], snapshots, found.directions)
            if self._manifold
            else found
        )

    def spectrum(self, directions: np.ndarray) -> np.ndarray:
        return self._scanner.power(directions) if self._parts else np.zeros(len(directions))
