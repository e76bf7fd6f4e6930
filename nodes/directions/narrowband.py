"""Directions from one covariance: count its signal eigenvectors, then fit plane waves to them."""

import math

import numpy as np

from .counting import Split, signal_rank
from .fitting import Fit, fit
from .geometry import NOTHING, Found, Geometry
from .lattice import Lattice

MOST_COUNTED = 16  # sources found without being asked for
_MORE_COHERENT = 3  # sources beyond the number of eigenvectors
_TWINS = 0.3  # of `Geometry.lobe`: two waves this close are one source that moves or has a width


class Narrowband:
    def __init__(self, geometry: Geometry) -> None:
        self.geometry, self.lattice = geometry, Lattice.of(geometry)
        self.phases = 2 * np.pi / geometry.wavelength * geometry.points
        # Small arrays have sidelobes almost as high as the main lobe, and can afford a fine grid.
        self.grid = geometry.grid(min(geometry.lobe * (0.25 if len(self.phases) < 12 else 0.6), 0.15))
        if self.lattice:  # of directions that look exactly alike, keep the one nearest to broadside
            turns = self.grid[:, : geometry.freedoms] @ self.lattice.phases.T
            self.grid = self.grid[(abs(turns) <= 1.001 * np.pi).all(1)]
        self.steering = np.exp(-1j * (self.phases @ self.grid.T).astype(np.float32))  # conjugated, (n, G)
        Y = np.ones((1, len(self.phases)), complex)
        fit(self.phases, np.ones(len(self.phases)), Y, self.grid[:1], geometry.shape)
        if self.lattice:
            self.lattice.directions(Y[:, 1:], np.arange(len(self.phases)) > 0, 1)

    def locate(self, split: Split, snapshots: float, sources: int | None) -> Found:
        problem = Problem(self, split, snapshots, sources)
        if not problem.rank:
            return NOTHING
        return problem.found(problem.solve(problem.count) if sources else problem.counted())

    def assess(self, split: Split, snapshots: float, found: Found) -> Found:
        """The errors and strengths of directions that were found another way."""
        problem = Problem(self, split, snapshots, len(found.directions))
        if not problem.rank or not 0 < len(found.directions) <= problem.most:
            return NOTHING
        return problem.found(problem.fit(found.directions, steps=0))


class Problem:
    """One report's signal vectors, and the search for the waves that explain them."""

    def __init__(self, array: Narrowband, split: Split, snapshots: float, sources: int | None) -> None:
        self.array, self.split, self.shape = array, split, array.geometry.shape
        self.n = n = len(split.values)
        self.most = min(n - 1, sources or MOST_COUNTED)
        self.rank = d = min(
            signal_rank(split.values, snapshots, eager=True) if sources else split.rank, self.most
        )
        self.count = self.most if sources else d
        values, noise = split.values[:d], split.values[max(d, min(split.rank, n - 1)) :].mean()
        self.excess = np.maximum(values - noise, 1e-3 * noise)
        self.variance = noise * values / (max(snapshots - d, 0.5) * self.excess**2)  # of a vector's entries
        self.vectors = np.ascontiguousarray(split.vectors[:d])
        self.Y = self.vectors / np.sqrt(self.variance)[:, None]
        whole = n == len(array.phases)
        self.phases = array.phases if whole else array.phases[split.alive]
        self.steering = array.steering if whole else array.steering[split.alive]
        self.gains = self._gains()

    def _gains(self) -> np.ndarray:
        """Evening out the noise also evens out unequal gains, but it tilts the waves if gains were equal."""
        scale = self.split.scale
        if scale[0] == scale[-1] or not self.rank:
            return np.ones(self.n)
        level = np.sqrt(self.excess @ abs(self.vectors) ** 2) + 1e-30
        if np.std(np.log(level * scale)) >= np.std(np.log(level)):
            return np.ones(self.n)
        return 1 / scale / math.sqrt(np.mean(scale**-2))

    def fit(self, start: np.ndarray, steps: int = 30) -> Fit:
        return fit(self.phases, self.gains, self.Y, start, self.shape, steps)

    def freedom(self, count: int) -> float:
        """The cost that noise alone leaves, on average, after fitting `count` waves."""
        return self.rank * (self.n - count) - count * self.array.geometry.freedoms / 2

    def explains(self, found: Fit) -> bool:
        expected = max(self.freedom(len(found.directions)), 0.5)
        return found.cost < expected + 4 * math.sqrt(expected) + 4

    def extended(self, found: Fit | None) -> Fit:
        """With the one more wave that takes most from the residual."""
        rows = self.Y if found is None else np.vstack([found.residual, found.span])
        rows = rows * self.gains
        rows[: self.rank] /= abs(rows[: self.rank]).max() + 1e-300
        energy = abs(rows.astype(np.complex64) @ self.steering) ** 2
        room = np.maximum(self.n - energy[self.rank :].sum(0), 1e-3 * self.n)
        best = self.array.grid[(energy[: self.rank].sum(0) / room).argmax()][None]
        return self.fit(best if found is None else np.vstack([found.directions, best]))

    def without(self, found: Fit, k: int, steps: int = 30) -> Fit:
        return self.fit(np.delete(found.directions, k, axis=0), steps)

    def solve(self, count: int, fewer: Fit | None = None) -> Fit:
        """The best `count` waves: from EMaC's start if that explains the data, or else by searching."""
        lattice, tried = self.array.lattice, []
        if lattice and (start := lattice.directions(self.Y, self.split.alive, count)) is not None:
            tried.append(self.fit(start))
            if self.explains(tried[0]):
                return tried[0]
        found = self.extended(fewer)
        while len(found.directions) < count:
            found = self.extended(found)
        found = min([*tried, found], key=lambda option: option.cost)
        for _ in range(count if count > 1 else 0):  # give each wave the chance to jump elsewhere
            if self.explains(found):
                break
            other = self.extended(self.without(found, 0, steps=0))
            found = other if other.cost < found.cost else self.fit(np.roll(found.directions, -1, 0), 0)
        return found

    def counted(self) -> Fit | None:
        """As many waves as the data call for."""
        found = trial = self.solve(self.rank)
        for count in range(self.rank + 1, min(self.rank + _MORE_COHERENT, self.most) + 1):
            if self.explains(trial) or self.freedom(count) < 1:
                break
            trial = self.solve(count, trial)
            if self.surprise(found, trial) > 0:
                found = trial
        if not self.explains(found):
            found = self.allowing_for_faults(found)
        return self.pruned(found)

    def surprise(self, fewer: Fit, more: Fit) -> float:
        """Positive if the added waves take more from the residual than they would from a random one."""
        count, added = len(more.directions), len(more.directions) - len(fewer.directions)
        freedom = max(self.freedom(count), 0.5)
        left = max(more.cost, freedom)
        evidence = freedom * math.log1p(max(fewer.cost - more.cost, 0) / left)
        return evidence - added * (self.rank + math.log(self.n) * self.array.geometry.freedoms + 5)

    def allowing_for_faults(self, found: Fit) -> Fit:
        """The misfit is the array's own, so no vector is trusted beyond it: else the strongest gets all."""
        errors = (abs(found.residual) ** 2).mean(1) * self.variance
        self.variance = self.variance + np.maximum(errors - self.variance, 0).min()
        self.Y = self.vectors / np.sqrt(self.variance)[:, None]
        again = self.fit(found.directions)
        if self.rank == 1:
            return again
        return min(again, self.solve(len(found.directions)), key=lambda option: option.cost)

    def pruned(self, found: Fit) -> Fit | None:
        """Without twins, and without waves that neither lie in the signal subspace nor explain much of it."""
        while True:
            U, count = found.directions, len(found.directions)
            waves = np.exp(-1j * (self.phases @ U.T)) * self.gains[:, None]
            inside = (abs(self.vectors @ waves) ** 2).sum(0) / self.n
            doubtful = np.flatnonzero(inside < 0.5 + 0.4 * self.rank / self.n)
            if count == 1:
                return found if inside[0] > (0.2 + 1.6 * self.rank / self.n) / 1.25 else None
            seen = U[:, : self.array.geometry.seen_axes]
            gaps = np.linalg.norm(seen[:, None] - seen, axis=-1) + 9 * np.eye(count)
            if gaps.min() < _TWINS * min(self.array.geometry.lobe, 1):
                a, b = np.unravel_index(gaps.argmin(), gaps.shape)
                found = self.merged(found, int(a), int(b))
                continue
            options = [self.without(found, k) for k in doubtful.tolist()]
            rest = min(options, key=lambda option: option.cost, default=None)
            if rest is None or self.surprise(rest, found) > 0:
                return found
            found = rest

    def merged(self, found: Fit, a: int, b: int) -> Fit:
        return self.without(found, a if self.powers(found)[a] < self.powers(found)[b] else b)

    def powers(self, found: Fit) -> np.ndarray:
        """Each wave's share of all the power received."""
        return abs(found.amplitudes) ** 2 @ (self.variance * self.excess) / self.split.values.mean()

    def found(self, found: Fit | None) -> Found:
        if found is None:
            return NOTHING
        misfit = 1 if self.explains(found) else found.cost / max(self.freedom(len(found.directions)), 0.5)
        powers = np.minimum(self.powers(found), 1)
        order = np.argsort(-powers)
        return Found(found.directions[order], misfit * found.covariance[order], powers[order])
