"""Chooses among the solvers, for the lines and for the gaps."""

import numpy as np

from ...pipeline import InputError
from .bayes import wiener
from .convex import emac
from .esprit import esprit
from .filling import blended, settled, trust
from .grid import Grid, TooFewSamples
from .model import Model, Samples
from .noise import Noise, cost
from .progress import Progress
from .pruning import Pruning
from .reweighted import reweighted
from .search import MAX_LINES, USUAL_MOST, Search
from .whitening import whitened, whitening_factor

_SMALL = 256  # values: up to here a Hankel solver is cheap enough to try on what may be mere noise
_MODERATE = 2048  # values: up to here the solvers are compared on samples that are left out
_MOST_UNTANGLED, _LARGEST_UNTANGLED = 24, 2**14  # lines, samples
Start = tuple[np.ndarray, np.ndarray, float]  # a model's `poles`, `free`, and misfit over the energy


def least_samples(dimensions: int, real: bool) -> int:
    """In each channel: enough for one line and a little noise."""
    return 4 * (dimensions + 1) if real else 2 * (dimensions + 1)


class Solver:
    """One problem. `band` is in bins, and `count` fixes the number of lines.

    Unless `thorough`, as in a stream, `auto` leaves out the Hankel solvers on gaps, which take far longer.
    """

    def __init__(
        self,
        grid: Grid,
        method: str,
        band: tuple[float, float] | None = None,
        count: int | None = None,
        thorough: bool = True,
        most: int = USUAL_MOST,
        progress: Progress | None = None,
    ) -> None:
        if count is not None and not (isinstance(count, int | np.integer) and 0 <= count <= MAX_LINES):
            raise InputError(f"the count of lines must be a whole number up to {MAX_LINES}, not {count!r}")
        self.grid, self.method, self.count = grid, method, count
        self.samples, self.search = (
            Samples(grid, progress or Progress()),
            Search(band, most if count is None else max(most, count)),
        )
        self.thorough = thorough
        self._settled: dict[str, bool] = {}
        self.used, self.converged = "fit" if method == "auto" else method, True
        self.whitening = 0.0
        """The factor of the filter that the samples went through, if their noise was red."""
        self._completions: dict[str, np.ndarray] = {}
        if self.samples.each < (least := least_samples(len(grid.shape), grid.real)):
            raise TooFewSamples(
                f"too few samples: {self.samples.each:.3g} are present, and a line needs at least {least}"
            )
        if count and count > (room := self.search.room(self.samples.baseline())):
            raise InputError(f"too few samples for {count} lines: these can give at most {room}")

    def solve(self, start: Start | None = None) -> Noise:
        """The lines, as the noise that they leave. `start` is the answer for similar samples."""
        samples, warm = self.samples, False
        if self.method in ("emac", "reweighted"):
            model = self._from_completion(self.method)
        elif start is not None and (warm := self._bears(len(start[0]))):
            model = samples.fit(start[0], start[1], start[2] * samples.energy, samples.fine)
        else:
            model = samples.baseline()
        noise = self.search.grow(model, until_red=True)
        if not warm and noise.model.lines > 2 and noise.model.entanglement > 10:
            noise = self._untangled(noise)
        if not noise.white and whitening_factor(noise.model):
            noise = self._in_red_noise(Pruning()(noise).model)
        elif not warm and self.search.crowded(noise.model, _SMALL) and self.method in ("auto", "fit"):
            noise = self._in_a_crowd(noise)
        if self._wants_completion(noise) and self.grid.values.size <= _MODERATE and not self._completions:
            noise = self._better(noise, self._from_completion("reweighted"))
        noise = self._with_even_channels(noise)
        self._fullest = self._unwhitened(noise.model) if self.whitening else noise.model
        noise = Pruning(self.count or 0)(noise)
        if self.count is not None:
            noise = self._counted(noise, self.count)
        self.converged = noise.model.converged and self._settled.get(self.method, True)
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
        small = self.grid.complete or (
            self.thorough and search.crowded(noise.model) and self.grid.values.size <= _SMALL
        )
        if self.method == "auto" and small and search.crowded(noise.model, _SMALL):
            noise = self._better(noise, self._from_completion("reweighted", clear=self.grid.complete))
        return noise

    def _untangled(self, noise: Noise) -> Noise:
        """Lines added one by one can jam in a cluster. ESPRIT places them all at once."""
        if self.samples.size > _LARGEST_UNTANGLED:
            return noise
        values = np.where(self.grid.seen, self.grid.values, noise.model.signal())
        return self._better(noise, self._from_values(values, min(noise.model.lines + 1, _MOST_UNTANGLED)))

    def _better(self, noise: Noise, start: Model) -> Noise:
        if self.whitening or not start.lines:
            return noise
        return min(noise, self.search.grow(start, until_red=True), key=lambda noise: cost(noise.model))

    def _from_completion(self, name: str, clear: bool = False) -> Model:
        most = min(self.search.room(self.samples.baseline()) // 2, 48)
        return self._from_values(self._completion(name), most, clear)

    def _from_values(self, values: np.ndarray, most: int, clear: bool = False) -> Model:
        samples = self.samples
        poles = esprit((values - samples.centre) / samples.unit * samples.alive, most, clear)
        if samples.grid.real:  # the baseline takes these
            poles = poles[abs(poles).max(1, initial=0) > 0.1]
        return Pruning()(Noise(samples.baseline().extended(poles))).model

    def _completion(self, name: str) -> np.ndarray:
        if name not in self._completions:
            grid = self.grid.with_values(self.grid.values - self.samples.centre)
            if name == "emac":
                done = emac(np.where(grid.seen, grid.values, np.nan), channels=True)
                values, converged = done.filled, done.converged
            else:
                values, converged = reweighted(grid, self.samples.progress)
            self._completions[name] = values + self.samples.centre
            self._settled[name] = converged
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
        grid, samples = self.grid, self.samples
        if grid.complete:
            return grid.values
        if self.method in self._completions:
            guess = self._completions[self.method]
        elif self._wants_completion(noise):
            guess = self._blend(self._fitted(noise))
        elif self.method == "auto" and (self.whitening or not noise.white):
            guess = self.plain.signal()
            guess = guess + wiener((grid.values - guess) * grid.seen, grid.seen)
        else:
            guess = self._fitted(noise)
        return np.where(
            grid.seen, grid.values, guess if samples.alive.all() else np.where(samples.alive, guess, np.nan)
        )

    def _fitted(self, noise: Noise) -> np.ndarray:
        return (self.plain if noise.white else self._fullest).signal()

    def _wants_completion(self, noise: Noise) -> bool:
        samples = self.samples
        if not self.thorough or self.method != "auto" or samples.each > 0.75 * samples.size:
            return False
        return (self.grid.values.size <= _MODERATE or noise.model.decaying) and not settled(noise)

    def _blend(self, fitted: np.ndarray) -> np.ndarray:
        def guesses(grid: Grid) -> tuple[np.ndarray, np.ndarray]:
            solver = Solver(grid, "fit", progress=self.samples.progress)
            return solver._fitted(solver.solve()), solver._smooth()

        enough = self.samples.each >= 4 * least_samples(len(self.grid.shape), self.grid.real)
        weight = trust(self.grid, guesses) if enough and self.grid.values.size <= _MODERATE else 0.0
        if weight == 1:
            return fitted
        self.used, smooth = "blend", self._smooth()
        self.converged &= self._settled["reweighted"]
        return weight * fitted + (1 - weight) * smooth

    def _smooth(self) -> np.ndarray:
        centre = self.samples.centre
        grid = self.grid.with_values(self.grid.values - centre)
        return blended(grid, self._completion("reweighted") - centre, self.samples.progress) + centre
