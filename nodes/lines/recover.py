"""Spectral lines, with their standard errors, from samples with gaps."""

from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from ...pipeline import InputError
from .grid import Grid
from .result import LineSpectrum, describe
from .solver import Solver

Method = Literal["auto", "emac", "reweighted", "fit"]
Band = tuple[float, float]


def recover_lines(
    x: ArrayLike,
    rate: ArrayLike = 1.0,
    method: Method = "auto",
    channels: bool = False,
    *,
    band: Band | None = None,
    count: int | None = None,
) -> LineSpectrum:
    """Find the lines in `x`, where NaN marks a missing sample, and fill its gaps.

    Every axis longer than 1 is a dimension, unless `channels` makes the last one channels that share their
    poles. `rate` is one number, or one a dimension. `band` (low, high) zooms on those frequencies of the
    first dimension. `count` fixes the number of lines, which is otherwise found from the data.
    """
    if method not in get_args(Method):
        raise InputError(f"the method must be one of {', '.join(get_args(Method))}, not {method!r}")
    grid = Grid(x, channels)
    rates = checked_rates(rate, len(grid.shape))
    bins = band_in_bins(band, rates[0], grid.shape[0], grid.real)
    solver = Solver(grid, method, bins, count)
    noise = solver.solve()
    return LineSpectrum(
        **describe(noise, rates, bins, channels),
        filled=grid.restore(solver.filled(noise)),
        method=solver.used,
        converged=solver.converged,
        doubts=solver.doubts(noise),
    )


def checked_rates(rate: ArrayLike, dimensions: int) -> np.ndarray:
    rates = np.ravel(rate)
    if rates.dtype.kind not in "iuf" or not all(0 < value < np.inf for value in rates.tolist()):
        raise InputError(f"the sample rate must be a number above 0, not {rate!r}")
    if len(rates) not in (1, dimensions):
        raise InputError(f"the samples have {dimensions} dimension(s): give one rate, or one for each")
    return rates


def band_in_bins(band: Band | None, rate: float, length: int, real: bool) -> Band | None:
    if band is None:
        return None
    if np.shape(band) != (2,) or not band[0] < band[1]:
        raise InputError(f"the band must be (low, high) and rise, not {band}")
    lowest, nyquist = 0.0 if real else -rate / 2, rate / 2
    if max(-band[0], band[1]) > nyquist * (1 + 1e-9):
        raise InputError(
            f"the band {band[0]:g} to {band[1]:g} Hz goes beyond the Nyquist frequency: "
            f"at this rate, choose one within {lowest:g} to {nyquist:g} Hz"
        )
    if band[0] < lowest and real:
        raise InputError(f"real samples have no negative frequencies: choose a band within 0 to {nyquist:g} Hz")
    return band[0] / rate * length, band[1] / rate * length
