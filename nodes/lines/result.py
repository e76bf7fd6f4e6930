"""A fitted model in the user's units, with its standard errors and its doubts."""

from dataclasses import dataclass

import numpy as np

from .model import Model
from .noise import Noise
from .peaks import wrapped
from .refine import FREQUENCY
from .search import separation
from .whitening import response


@dataclass(frozen=True)
class LineSpectrum:
    """Lines amplitude · exp((−damping + 2πi · frequency) t + i · phase), strongest first.

    Real data gives each tone once, with the cosine's full amplitude. Each `_std` is a standard error.
    """

    frequency: np.ndarray
    """(lines,), or (lines, dimensions), in the unit of `rate`."""
    frequency_std: np.ndarray
    damping: np.ndarray
    """Like `frequency`, in nepers a unit of time. It is 0 where the data shows none."""
    damping_std: np.ndarray
    amplitude: np.ndarray
    """(lines,), or (lines, channels). NaN for a channel without samples."""
    amplitude_std: np.ndarray
    phase: np.ndarray
    """Like `amplitude`, in radians at the first sample."""
    phase_std: np.ndarray
    resolved: np.ndarray
    """(lines,): False for a line that the data cannot tell from a neighbour, or from an alias."""
    offset: np.ndarray
    """Real data's baseline at the first sample: a number, or (channels,). 0 for complex data."""
    trend: np.ndarray
    """The baseline's slope, with a last axis of dimensions if there are several."""
    noise: np.ndarray
    """The root mean square of what the lines leave over, like `offset`."""
    filled: np.ndarray
    """The input with its gaps filled."""
    method: str
    """What filled them."""
    converged: bool
    doubts: tuple[str, ...]
    """Why the data cannot decide on these lines; empty if it can."""

    @property
    def decided(self) -> bool:
        return not self.doubts

    def __len__(self) -> int:
        return len(self.frequency)


def describe(
    noise: Noise,
    plain: Model,
    whitening: float,
    rate: np.ndarray,
    band: tuple[float, float] | None,
    channels: bool,
) -> dict[str, np.ndarray]:
    """The arrays of `LineSpectrum`, but for `filled`. `plain` has the same poles, without the `whitening`."""
    model, samples = noise.model, noise.samples
    first, total, lengths = samples.first, len(model.poles), samples.tiles.size
    unit = np.where(samples.alive, samples.unit * samples.grid.scale, np.nan)
    level = noise.at_lines[0] / 2 if model.lines else np.zeros(total)  # of each real part
    variance = (
        model.variance.reshape(samples.dimensions, total, 2).T * (level * noise.share() + 1e-300)[:, None]
    )
    damping_std, place_std = np.sqrt(variance[:, first:])
    place_std = place_std / (2 * np.pi)
    places = wrapped(np.imag(model.poles[first:]) / (2 * np.pi), lengths)
    resolved = _resolved(noise, places, place_std)

    amplitudes = model.fit.weights.T[first:total] * unit
    along, across = (
        np.sqrt(model.amplitude_variances * level[:, None] * model.misfits / (model.misfit + 1e-300))[
            :, first:
        ]
        * unit
    )
    if whitening:
        gain = response(model, whitening)[first:]
        amplitudes, along, across = amplitudes / gain, along / abs(gain), across / abs(gain)
    if first:
        flip = places[:, :1] < 0
        places, amplitudes = np.where(flip, -places, places), np.where(flip, amplitudes.conj(), amplitudes)
        place_std[model.free[1:] & FREQUENCY == 0] = 0
    size = abs(amplitudes)
    order = (-((size[:, samples.alive] / samples.grid.scale) ** 2).sum(1)).argsort()
    if band is not None:
        order = order[(band[0] <= places[order, 0]) & (places[order, 0] <= band[1])]
    axis, channel = 0 if samples.dimensions == 1 else slice(None), slice(None) if channels else 0
    step, (offset, slopes, rest) = rate / lengths, _baseline(plain)
    return {
        "frequency": (places * step)[order, axis],
        "frequency_std": (place_std * step)[order, axis],
        "damping": (0.0 - np.real(model.poles[first:]) * step)[order, axis],
        "damping_std": (damping_std * step)[order, axis],
        "amplitude": size[order, channel],
        "amplitude_std": along[order, channel],
        "phase": np.arctan2(np.imag(amplitudes), np.real(amplitudes))[order, channel],
        "phase_std": (across / np.maximum(size, across / np.pi + 1e-320))[order, channel],
        "resolved": resolved[order],
        "offset": offset[channel],
        "trend": (slopes * step)[channel, axis],
        "noise": rest[channel],
    }


def _baseline(model: Model) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each channel's offset, rise over each dimension, and residual's root mean square."""
    samples, weights = model.samples, np.real(model.fit.weights)
    unit = np.where(samples.alive, samples.unit * samples.grid.scale, np.nan)
    offset = weights[:, : samples.first].sum(1) * unit + samples.centre * samples.grid.scale
    rest = np.sqrt(model.misfits * (samples.parts / (2 * model.spare))) * unit
    return offset, weights[:, len(model.poles) :] * unit[:, None], rest


def _resolved(noise: Noise, places: np.ndarray, std: np.ndarray) -> np.ndarray:
    """Whether each pole is three standard errors from all others, and has no alias that fits as well."""
    model, samples = noise.model, noise.samples
    decay = np.real(model.poles[samples.first :]) / (2 * np.pi)
    between = np.hypot(separation(model, places), decay[:, None] - decay)
    clear = (between > 3 * np.hypot(std[:, None], std)).max(2)
    np.fill_diagonal(clear, True)
    resolved = clear.min(1, initial=True)
    if model.lines and samples.leakage > 0.4:
        lost = model.gain * max(1 - samples.alias**2 - 1e-9, 0)
        resolved &= (lost > 4.5 * noise.at_lines[0])[samples.first :]
    return resolved
