"""Chooses among the solvers, for the lines and for the gaps."""

import numpy as np

from ...pipeline import InputError
from .convex import emac
from .esprit import esprit
from .grid import Grid, TooFewSamples
from .model import Model, Samples
from .noise import Noise, cost
from .progress import Progress
from .pruning import Pruning
from .reweighted import reweighted
from .search import MAX_LINES, Search
from .whitening import whitened, whitening_factor

_SMALL = 256  # values: up to here a Hankel solver is cheap enough to try on what may be mere noise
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
        self.whitening = 0.0
        """The factor of the filter that the samples went through, if their noise was red."""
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
        samples, warm = self.samples, False
        if self.method in ("emac", "reweighted"):
            model = self._from_completion(self.method)
        elif warm := start is not None and self._bears(len(start[0])):
            model = samples.fit(*start, 1e-3 * samples.energy, samples.fine)
        else:
            model = samples.baseline()
        noise = self.search.grow(model, until_red=True)
        if not noise.white and whitening_factor(noise.model):
            noise = self._in_red_noise(Pruning()(noise).model)
        elif not warm and self.search.crowded(noise.model, _SMALL) and self.method in ("auto", "fit"):
            noise = self._in_a_crowd(noise)
        noise = self._with_even_channels(noise)
        self._fullest = self._unwhitened(noise.model) if self.whitening else noise.model
        noise = Pruning(self.count or 0)(noise)
        if self.count is not None:
            noise = self._counted(noise, self.count)
        self.converged &= noise.model.converged
        self.plain = self._unwhitened(noise.model) if self.whitening else noise.model
        return noise

    def _bears(self, poles: int) -> bool:
        least = least_samples(len(self.grid.shape), self.grid.real)
        return self.samples.first < poles < self.samples.each / least

    def _in_red_noise(self, model: Model) -> Noise:
        factor = whitening_factor(model)
        if factor:
            samples = Samples(whitened(self.grid, factor), self.samples.progress)
            noise = self.search.anew().grow(samples.fit(model.poles, model.free))
            model = self._unwhitened(Pruning()(noise).model)
            if whitening_factor(model):  # or else slow lines had passed for noise
                self.whitening = factor
                return noise
        return self.search.anew().grow(self.samples.fit(model.poles, model.free))

    def _unwhitened(self, model: Model) -> Model:
        return self.samples.fit(model.poles, model.free, self.samples.floor, steps=0)

    def _in_a_crowd(self, noise: Noise) -> Noise:
        search = self.search
        if search.crowded(noise.model) and (ahead := search.look_ahead(noise.model)) is not noise.model:
            noise = search.grow(ahead)
        small = self.grid.complete or (search.crowded(noise.model) and self.grid.values.size <= _SMALL)
        if self.method == "auto" and small and search.crowded(noise.model, _SMALL):
            other = self._from_completion("reweighted", clear=self.grid.complete)
            if other.lines:
                noise = min(noise, search.grow(other), key=lambda noise: cost(noise.model))
        return noise

    def _from_completion(self, name: str, clear: bool = False) -> Model:
        values, baseline = self._completion(name), self.samples.baseline()
        values = (values - self.samples.centre) / self.samples.unit * self.samples.alive
        poles = esprit(values, min(self.search.room(baseline) // 2, 48), clear)
        return Pruning()(Noise(baseline.extended(poles))).model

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
        model, samples = noise.model, noise.samples
        if samples.channels == 1 or model.exact:
            return noise
        seen = samples.grid.seen.reshape(-1, self.grid.channels).sum(0)
        power = model.misfits / np.maximum(seen - model.spent, 1)
        noisy = power > samples.floor / self.grid.count
        if not noisy.any() or power[noisy].max() < (2 + 30 / model.spare) * power[noisy].min():
            return noise
        units = samples.unit * np.sqrt(np.where(noisy, power, power.max()))
        return self.search.anew().grow(
            Samples(samples.grid, samples.progress, units).fit(model.poles, model.free)
        )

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
            guess = (self.plain if noise.white else self._fullest).signal()
        return np.where(self.grid.seen, self.grid.values, np.where(self.samples.alive, guess, np.nan))
