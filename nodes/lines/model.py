"""A set of lines, fitted to the samples by least squares."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from .projection import Projection
from .refine import DAMPING, FREQUENCY, amplitude_variances, appraise
from .tiles import powers, steps_of, synthesis

if TYPE_CHECKING:
    from .samples import Samples

ROUGH = 3e-3  # of the misfit: near enough to look for the next line


class Model:
    """`poles` (lines, dimensions) are (−damping + iω) · length. `free` says what was fitted of each."""

    def __init__(
        self,
        samples: "Samples",
        poles: np.ndarray,
        free: np.ndarray,
        fit: Projection,
        tolerance: float,
        converged: bool,
    ) -> None:
        self.samples, self.poles, self.free, self.fit, self.tolerance = samples, poles, free, fit, tolerance
        self.misfit, self.lines = fit.misfit, len(poles) - samples.first
        self.converged, self.exact = converged, fit.misfit <= samples.floor
        flags = free.tolist()
        self.damped = flags.count(DAMPING) + flags.count(DAMPING | FREQUENCY)
        moving = (self.lines + self.damped) * samples.dimensions
        linear = 2 * self.lines + samples.first * (1 + samples.dimensions)
        self.spent = (linear + moving / samples.channels) / 2
        """The parameters, in complex numbers a channel."""
        self.spare = max(samples.each * samples.parts / 2 - self.spent, 0.25)
        self.level = max(fit.misfit, samples.floor) / self.spare
        """What one more amplitude would take out of white noise, on average."""
        if len(poles):
            self.gain, self.damping_gain, self.variance, self._root = appraise(
                poles, free, fit, samples.planes.group
            )
        else:
            self.gain = self.damping_gain = self.variance = self._root = np.empty(0)

    @cached_property
    def decaying(self) -> bool:
        """Whether most of the signal dies away, as in a ring-down."""
        if not self.damped:
            return False
        dying = np.real(self.poles).sum(1) < -0.3
        return bool(
            3 * dying.sum() > self.lines and 1.5 * self.gain[dying].sum() > self.gain[self.free > 0].sum()
        )

    @cached_property
    def entanglement(self) -> float:
        """The most by which a frequency's variance exceeds what it would be if the other poles were known."""
        own = slice(2 * self.samples.first + 1, 2 * len(self.poles), 2)
        return (
            float((self.variance[own] * (abs(self.fit.curvature.diagonal()[own]) + 1e-300)).max())
            if self.lines > 1
            else 1.0
        )

    def changed(self, free: np.ndarray, tolerance: float = ROUGH) -> "Model":
        """Refitted with other freedoms. A damping that is not free is 0."""
        poles = np.where((free & DAMPING)[:, None], self.poles, 1j * np.imag(self.poles))
        return self.samples.fit(poles, free, self.misfit, tolerance)

    def polished(self) -> "Model":
        if self.tolerance <= self.samples.fine or self.exact:
            return self
        return self.samples.fit(self.poles, self.free, self.misfit, self.samples.fine, 60)

    def without(self, lines: np.ndarray, tolerance: float = ROUGH) -> "Model":
        kept = np.ones(len(self.free), bool)
        kept[lines] = False
        return self.samples.fit(self.poles[kept], self.free[kept], self.misfit, tolerance)

    def extended(self, poles: np.ndarray, gain: float = 0.0, tolerance: float = ROUGH) -> "Model":
        """With more lines, which are expected to take `gain` from the misfit."""
        free = np.concatenate([self.free, FREQUENCY + DAMPING * np.real(poles).any(1)])
        misfit = max(self.misfit - gain, 0.01 * self.misfit)
        return self.samples.fit(np.concatenate([self.poles, poles]), free, misfit, tolerance)

    @cached_property
    def residual(self) -> np.ndarray:
        """(channels, *shape), 0 in the gaps."""
        return self.samples.on_grid(self.fit.residual)

    @cached_property
    def misfits(self) -> np.ndarray:
        """Of each channel."""
        if self.samples.grid.channels == 1:
            return np.array([self.misfit])
        rows = self.fit.residual.reshape(self.samples.grid.channels, -1)
        return np.vecdot(rows, rows)

    @cached_property
    def amplitude_variances(self) -> np.ndarray:
        if not len(self.poles):
            return np.empty((2, 0, self.samples.grid.channels))
        return amplitude_variances(self.fit, self._root, self.samples.planes.group, len(self.poles))

    def signal(self) -> np.ndarray:
        """The lines and the baseline everywhere, like the grid's `values`."""
        samples, tiles = self.samples, self.samples.tiles
        hi, lo = powers(steps_of(self.poles, tiles), tiles, 2)
        signal = samples.on_grid(synthesis(self.fit.weights, hi, lo, tiles, samples.parts))
        return signal.transpose(*range(1, signal.ndim), 0) * samples.unit + samples.centre
