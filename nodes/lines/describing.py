"""Puts a fitted model into the user's units, with its standard errors."""

import numpy as np

from ..jit import kernel
from .model import Model
from .noise import Noise
from .result import POLES, WEIGHTS
from .whitening import response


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
    first, total, lengths, step = (
        samples.first,
        len(model.poles),
        samples.tiles.size,
        rate / samples.tiles.size,
    )
    level = noise.at_lines[0] if model.lines else np.zeros(total)
    amplitudes = model.fit.weights[:, :total] * samples.scales[:, None]
    spread = np.sqrt(model.misfits / (model.misfit + 1e-300)) * samples.scales
    weight_level = level
    if whitening:
        gains = response(model, whitening)
        amplitudes, weight_level = amplitudes / gains, level / abs(gains) ** 2
    poles, resolved = _poles(
        model.poles, model.free, model.variance, level * noise.share(), lengths, step, first
    )
    weights, strength = _weights(amplitudes, model.amplitude_variances, weight_level, spread, poles[4])
    if model.lines and samples.each < 0.72 * samples.size and samples.leakage > 0.4:
        resolved &= model.gain * max(1 - samples.alias**2 - 1e-9, 0) > 4.5 * level
    order = strength[first:].argsort()[::-1] + first
    if band is not None:
        order = order[(band[0] * step[0] <= poles[0, order, 0]) & (poles[0, order, 0] <= band[1] * step[0])]
    axis, channel = 0 if samples.dimensions == 1 else slice(None), slice(None) if channels else 0
    columns = *poles[:4, :, axis].take(order, 1), *weights[..., channel].take(order, 1)
    arrays = dict(zip(POLES + WEIGHTS, columns, strict=True), resolved=resolved[order])
    return arrays | _baseline(plain, step, axis, channel)


def _baseline(
    model: Model, step: np.ndarray, axis: int | slice, channel: int | slice
) -> dict[str, np.ndarray]:
    samples = model.samples
    weights = np.real(model.fit.weights) * samples.scales[:, None]
    offset = weights[:, 0] * samples.first + samples.centre * samples.grid.scale
    trend = weights[:, len(model.poles) :] * step
    rest = np.sqrt(model.misfits * (samples.parts / (2 * model.spare))) * samples.scales
    return {"offset": offset[channel], "trend": trend[channel, axis], "noise": rest[channel]}


@kernel
def _poles(
    poles: np.ndarray,
    free: np.ndarray,
    variance: np.ndarray,
    level: np.ndarray,
    lengths: np.ndarray,
    step: np.ndarray,
    first: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The arrays of POLES, then −1 for a real line that was mirrored to its positive frequency; and whether
    each pole is three standard errors from all others."""
    count, dimensions = poles.shape
    out, resolved = np.zeros((5, count, dimensions)), np.empty(count, np.bool_)
    for k in range(first, count):
        for d in range(dimensions):
            turns, i = poles[k, d].imag / (2 * np.pi * lengths[d]), 2 * (d * count + k)
            turns -= np.floor(turns + 0.5)
            out[4, k, d] = out[4, k, 0] if d else -1.0 if first and turns < 0 else 1.0
            unit = np.sqrt(level[k] / 2 + 1e-300) * step[d]
            out[0, k, d] = out[4, k, d] * turns * lengths[d] * step[d]
            out[1, k, d] = np.sqrt(variance[i + 1]) * unit / (2 * np.pi) if free[k] & 1 else 0.0
            out[2, k, d] = -poles[k, d].real * step[d] if poles[k, d].real else 0.0
            out[3, k, d] = np.sqrt(variance[i]) * unit
    for k in range(count):
        resolved[k] = True
        for j in range(first, count):
            clear = j == k
            for d in range(dimensions):
                apart, widths = abs(out[0, k, d] - out[0, j, d]), (out[2, k, d] - out[2, j, d]) / (2 * np.pi)
                apart = min(apart, lengths[d] * step[d] - apart)
                clear |= apart**2 + widths**2 > 9 * (out[1, k, d] ** 2 + out[1, j, d] ** 2)
            resolved[k] &= clear
    return out, resolved


@kernel
def _weights(
    amplitudes: np.ndarray, variances: np.ndarray, level: np.ndarray, spread: np.ndarray, signs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The arrays of WEIGHTS, and each line's strength. `spread` is each channel's part of the noise."""
    channels, count = amplitudes.shape
    out, strength = np.empty((4, count, channels)), np.zeros(count)
    for k in range(count):
        for c in range(channels):
            size, unit = abs(amplitudes[c, k]), np.sqrt(level[k] / 2) * spread[c]
            across = np.sqrt(variances[1, k, c]) * unit
            out[0, k, c], out[1, k, c] = size, np.sqrt(variances[0, k, c]) * unit
            out[2, k, c] = signs[k, 0] * np.arctan2(amplitudes[c, k].imag, amplitudes[c, k].real)
            out[3, k, c] = np.pi if across >= np.pi * size else across / size
            if size > 0:
                strength[k] = np.hypot(strength[k], size)
    return out, strength
