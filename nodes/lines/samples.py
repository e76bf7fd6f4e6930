"""The samples of one problem, ready to have lines fitted to them."""

from functools import cached_property, lru_cache
from math import prod

import numpy as np

from .grid import Grid
from .hankel import fast_length
from .model import ROUGH, Model
from .periodogram import Periodogram
from .progress import Progress
from .projection import Planes, Projection
from .refine import refine
from .tiles import tiled, tiles_of, untiled


class Samples:
    """A grid in the form that the kernels take. Each channel is `centre` + `unit` · what is fitted."""

    def __init__(
        self, grid: Grid, progress: Progress, units: np.ndarray | None = None, hurried: bool = False
    ) -> None:
        self.hurried = hurried
        """Whether fits get few steps, as in a stream, where the next window goes on from them."""
        self.grid, self.progress, self.tiles = grid, progress, tiles_of(grid.shape)
        self.size, self.dimensions, self.parts = prod(grid.shape), len(grid.shape), 2 - grid.real
        self.padded = tuple(fast_length(2 * n) for n in grid.shape)
        values, seen = (a.reshape(-1, grid.channels).T for a in (grid.values, grid.seen))
        if grid.complete:
            self._seen, *layout = _without_gaps(grid.shape, grid.channels)
            counts = np.full(grid.channels, self.size)
        else:
            self._seen, *layout = _with_gaps(seen, grid.shape)
            counts = seen.sum(1)
        self.alive = counts > 0
        self.channels = int(np.count_nonzero(counts))
        self.each = grid.count / self.channels  # samples a channel
        self.centre, self.unit = np.zeros(grid.channels), np.ones(grid.channels)
        if grid.real:
            self.centre = values.sum(1) / np.maximum(counts, 1)
            values = (values - self.centre[:, None]) * seen
        if grid.real or units is not None:
            units = self.unit if units is None else units
            self.unit = units * max(abs(values / units[:, None]).max(), grid.precision)
            values = values / self.unit[:, None]
        self.scales = self.unit * grid.scale
        """Each channel's unit in the user's terms; NaN if it has no samples."""
        if self.channels < grid.channels:
            self.scales[~self.alive] = np.nan
        planes = values if grid.real else values[:, :, None].view(float).transpose(0, 2, 1)
        rows = tiled(planes.reshape(-1, *grid.shape), self.tiles)
        own = np.arange(len(rows)).reshape(grid.channels * self.parts, -1)
        self.planes = Planes(rows, own, layout[0], layout[1], layout[2], self.parts)
        self.energy = float(np.vdot(rows, rows))
        self.floor = grid.precision**2 * float(counts @ self.unit**-2)
        """A misfit that rounding explains."""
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
        shape, shrink, found = self.grid.shape, 1, []
        while self.size >= 6 * (shrink := shrink * (4 if len(shape) == 1 else 2)) ** len(shape):
            start = tuple(slice(-(-n // shrink)) for n in shape)
            if (each := np.count_nonzero(self.grid.seen[start]) / self.channels) >= 3:
                found.append(((slice(None), *start), each, shrink))
        return found

    @cached_property
    def leakage(self) -> float:
        """The tallest false copy of a line that the gaps make, as a share of its amplitude."""
        if self.grid.complete:
            return 0.0
        share = self._seen.reshape(self.grid.shape) - self.each / self.size
        spectrum = np.fft.rfft(share, self.padded[-1])
        for axis, length in enumerate(self.padded[:-1]):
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


def _with_gaps(seen: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    """The share of channels that have each sample, then the `masks`, `mask_rows` and `group` of `Planes`."""
    groups: dict[bytes, int] = {}
    group = [groups.setdefault(mask.tobytes(), len(groups)) for mask in seen]
    masks = tiled(np.frombuffer(b"".join(groups), bool).reshape(-1, *shape), tiles_of(shape))
    kept, rows = masks.min(1) < 1, np.arange(len(masks))
    if not kept.all():  # rows without a gap share one pattern
        whole = int(kept.argmin())
        rows = np.where(kept, rows, whole)
        kept[whole] = True
        masks, rows = masks[kept], (kept.cumsum() - 1)[rows]
    share = seen[0] if len(groups) == 1 else seen[seen.any(1)].mean(0)
    return share, masks, rows.reshape(len(groups), -1), np.array(group)


@lru_cache(maxsize=8)
def _without_gaps(shape: tuple[int, ...], channels: int) -> tuple[np.ndarray, ...]:
    return _with_gaps(np.ones((channels, prod(shape)), bool), shape)
