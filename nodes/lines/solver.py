"""Chooses among the solvers, for the lines and for the gaps."""

import numpy as np

from ...pipeline import InputError
from .convex import emac
from .esprit import esprit
from .grid import Grid, TooFewSamples
from .model import Samples
from .noise import Noise, cost
from .progress import Progress
from .pruning import Pruning
from .reweighted import reweighted
from .search import MAX_LINES, Search

Start = tuple[np.ndarray, np.ndarray]  # a model's `poles` and `free`


def least_samples(dimensions: int, real: bool) -> int:
    """In each channel: enough for one line and a little noise."""
    return 4 * (dimensions + 1) if real else 2 * (dimensions + 1)


class Solver:
    """One problem. `band` is in bins, and `count` fixes the number of lines."""

    def __init__(
        self, grid: Grid, method: str, band: tuple[float, float] | None = None, count: int | None = None
    ) -> None:
        self.grid, self.method, self.count = grid, method, count
        self.samples, self.search = Samples(grid, Progress()), Search(band)
        self.used, self.converged = "fit" if method == "auto" else method, True
        self._completions: dict[str, np.ndarray] = {}
        if self.samples.each < (least := least_samples(len(grid.shape), grid.real)):
            raise TooFewSamples(
                f"too few samples: {self.samples.each:.3g} are present, and a line needs at least {least}"
            )
        if count is not None:
            room = self.search.room(self.samples.baseline())
            if not isinstance(count, int | np.integer) or not 0 <= count <= MAX_LINES:
                raise InputError(
                    f"the count of lines must be a whole number up to {MAX_LINES}, not {count!r}"
                )
            if count > room:
                raise InputError(f"too few samples for {count} lines: these can give at most {room}")

    def solve(self, start: Start | None = None) -> Noise:
        """The lines, as the noise that they leave. `start` is the answer for similar samples."""
        if self.method in ("emac", "reweighted"):
            noise = self._from_completion(self.method)
        elif start is not None and len(start[0]) > self.samples.first and self._bears(len(start[0])):
            noise = self.search.grow(self.samples.fit(*start, 1e-3 * self.samples.energy, self.samples.fine))
        else:
            noise = self._from_peaks()
        noise = self._with_even_channels(noise)
        self._fullest = noise.model
        noise = Pruning(self.count or 0)(noise)
        if self.count is not None:
            noise = self._counted(noise, self.count)
        self.converged &= noise.model.converged
        return noise

    def _bears(self, lines: int) -> bool:
        return self.samples.each > lines * least_samples(len(self.grid.shape), self.grid.real)

    def _from_peaks(self) -> Noise:
        noise = self.search.grow(self.samples.baseline())
        if self.search.crowded(noise.model):
            if (ahead := self.search.look_ahead(noise.model)) is not noise.model:
                noise = self.search.grow(ahead)
            if self.method == "auto" and self.search.crowded(noise.model):
                other = self._from_completion("reweighted")
                noise = other if cost(other.model) < cost(noise.model) else noise
        return noise

    def _from_completion(self, name: str) -> Noise:
        values, baseline = self._completion(name), self.samples.baseline()
        values = (values - self.samples.centre) / self.samples.unit * self.samples.alive
        poles = esprit(values, min(self.search.room(baseline) // 2, 48))
        return self.search.grow(Pruning()(Noise(baseline.extended(poles))).model)

    def _completion(self, name: str) -> np.ndarray:
        if name not in self._completions:
            grid = self.grid.with_values(self.grid.values - self.samples.centre)
            if name == "emac":
                done = emac(np.where(grid.seen, grid.values, np.nan), channels=True)
                values, converged = done.filled, done.converged
            else:
                values, converged = reweighted(grid, self.samples.progress)
            self._completions[name] = values + self.samples.centre
            self.converged &= converged or self.method == "auto"
        return self._completions[name]

    def _with_even_channels(self, noise: Noise) -> Noise:
        """Weigh each channel by its noise, where they differ: they may not even share a unit."""
        model, samples = noise.model, self.samples
        if samples.channels == 1 or model.exact:
            return noise
        seen = self.grid.seen.reshape(-1, self.grid.channels).sum(0)
        power = (model.fit.residual.reshape(len(seen), -1) ** 2).sum(1) / np.maximum(seen - model.spent, 1)
        noisy = power > samples.floor / self.grid.count
        if not noisy.any() or power[noisy].max() < (2 + 30 / model.spare) * power[noisy].min():
            return noise
        units = samples.unit * np.sqrt(np.where(noisy, power, power.max()))
        self.samples, self.search = Samples(self.grid, samples.progress, units), Search(self.search.band)
        return self.search.grow(self.samples.fit(model.poles, model.free))

    def _counted(self, noise: Noise, count: int) -> Noise:
        model, first = noise.model, self.samples.first
        while model.lines > count:
            model = model.without(first + model.gain[first:].argsort()[:1])
        while model.lines < count and len(places := Noise(model).periodogram.peaks(0.0)[0]):
            model = model.extended(2j * np.pi * places[:1])
        return Noise(model.polished())

    def filled(self, noise: Noise) -> np.ndarray:
        """The grid's values with the gaps filled. A channel without samples stays NaN."""
        if self.grid.complete:
            return self.grid.values
        if self.method in self._completions:
            guess = self._completions[self.method]
        else:
            guess = (noise.model if noise.white else self._fullest).signal()
        return np.where(self.grid.seen, self.grid.values, np.where(self.samples.alive, guess, np.nan))
