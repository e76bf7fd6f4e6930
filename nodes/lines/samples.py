"""The samples of one problem, ready to have lines fitted to them."""

from functools import cached_property, lru_cache
from math import prod

import numpy as np

from .grid import Grid
from .hankel import fast_length
from .layout import planes_of
from .model import ROUGH, Model
from .periodogram import Periodogram
from .progress import Progress
from .projection import Projection
from .refine import refine
from .tiles import tiles_of, untiled


class Samples:
    """A grid in the form that the kernels take. Each channel is `centre` + `unit` · what is fitted."""

    def __init__(
        self, grid: Grid, progress: Progress, units: np.ndarray | None = None, hurried: bool = False
    ) -> None:
        self.hurried = hurried
        """Whether fits get few steps, as in a stream, where the next window goes on from them."""
        self.grid, self.progress, self.tiles = grid, progress, tiles_of(grid.shape)
        self.size, self.dimensions, self.parts = prod(grid.shape), len(grid.shape), 2 - grid.real
        self.planes, facts, self.energy, self.floor = planes_of(grid, units)
        """`floor` is a misfit that rounding explains."""
        self.centre, self.unit, self.scales = facts[0], facts[1], facts[2]
        """`scales` is each channel's unit in the user's terms; NaN if it has no samples."""
        self.alive = ~np.isnan(self.scales)
        self.channels = int(np.count_nonzero(self.alive))
        self.each = grid.count / self.channels  # samples a channel
        self.fine = 4e-3 / grid.count
        """A tolerance that leaves the poles well within their standard errors."""
        self.first = int(grid.real)
        """Real data has its offset and trend before the lines."""

    def baseline(self) -> Model:
        return self.fit(np.zeros((self.first, self.dimensions), complex), np.zeros(self.first, np.int64))

    def fit(
        self,
        poles: np.ndarray,
        free: np.ndarray,
        misfit: float = 0.0,
        tolerance: float = ROUGH,
        steps: int = 40,
    ) -> Model:
        """Refine these poles. `misfit` is a guess at the outcome, which sets the first ridge."""
        if not len(poles):
            none, weights = np.empty(0), np.zeros((self.grid.channels, self.dimensions), complex)
            fit = Projection(self.energy, 0.0, weights, self.planes.values, none, none, none, none)
            return Model(self, poles, free, fit, 0.0, True)
        poles = np.ascontiguousarray(poles)
        at_once = max(int(1e9 / (self.size * len(poles) ** 2)), 3)  # Ctrl-C waits for a kernel
        steps = steps // 5 if self.hurried and len(poles) > 8 else steps
        prior = 0.25 / self.grid.count
        while True:
            self.progress("fitting %d lines", len(poles) - self.first)
            limits = misfit, prior, tolerance, 0.1 * self.floor, min(steps, at_once)
            poles, fit, left = refine(poles, free, self.planes, self.tiles, *limits)
            steps, misfit = steps - at_once, fit.misfit
            if left <= tolerance or steps <= 0:
                return Model(self, poles, free, fit, min(left, tolerance), left <= tolerance)

    def on_grid(self, rows: np.ndarray) -> np.ndarray:
        """Tiled planes as (channels, *shape)."""
        planes = untiled(rows, self.grid.shape)
        if self.grid.real:
            return planes
        values = np.empty((len(planes) // 2, *self.grid.shape), complex)
        values.real, values.imag = planes[::2], planes[1::2]
        return values

    @cached_property
    def stretches(self) -> list[tuple[tuple[slice, ...], float, int]]:
        """Ever shorter first parts of `on_grid`: the index, the samples a channel, and how much shorter."""
        found = []
        for start, shrink in _first_parts(self.grid.shape):
            if (each := np.count_nonzero(self.grid.seen[start]) / self.channels) >= 3:
                found.append(((slice(None), *start), each, shrink))
        return found

    @cached_property
    def _seen(self) -> np.ndarray:
        """The share of the channels that have each sample."""
        seen = self.grid.seen.reshape(self.size, -1)
        return seen[:, 0] if self.grid.channels == 1 else seen.sum(1) / self.channels

    @cached_property
    def leakage(self) -> float:
        """The tallest false copy of a line that the gaps make, as a share of its amplitude."""
        if self.grid.complete:
            return 0.0
        share = self._seen.reshape(self.grid.shape) - self.each / self.size
        padded = [fast_length(2 * n) for n in self.grid.shape]
        spectrum = np.fft.rfft(share, padded[-1])
        for axis, length in enumerate(padded[:-1]):
            spectrum = np.fft.fft(spectrum, length, axis)
        return float(abs(spectrum).max() / self.each)

    @cached_property
    def fringed(self) -> bool:
        """Whether the middle half of the record is much emptier than its ends."""
        return bool(self._seen[self.size // 4 : -(self.size // 4)].sum() < 0.25 * self.each)

    @cached_property
    def alias(self) -> float:
        """As `leakage`, but exact, and only beyond the line's own peak: 1 for regular gaps."""
        window = Periodogram(self._seen.reshape(1, *self.grid.shape).astype(complex), self.each**2)
        places = window.peaks(0.4)[0]
        at = np.argwhere(self._seen.reshape(self.grid.shape)) / self.tiles.size
        at, tallest = at - at.mean(0), 0.0
        for place in places[abs(places).max(1) > 0.1][:4]:
            turn = np.exp(2j * np.pi * at @ place)
            phase = np.angle(turn / turn.mean())
            phase -= at @ np.linalg.lstsq(at, phase)[0]  # to the very top of that peak
            tallest = max(tallest, float(abs(np.exp(1j * phase).mean())))
        return tallest


@lru_cache(maxsize=32)
def _first_parts(shape: tuple[int, ...]) -> list[tuple[tuple[slice, ...], int]]:
    shrink, found = 1, []
    while prod(shape) >= 6 * (shrink := shrink * (4 if len(shape) == 1 else 2)) ** len(shape):
        found.append((tuple(slice(-(-n // shrink)) for n in shape), shrink))
    return found
