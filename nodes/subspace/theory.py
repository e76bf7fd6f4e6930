"""The rules and the bound of OPIT's authors."""

import math

from ...pipeline import InputError


def published_sparsity(channels: int, rank: int, share: float | None = None) -> int:
    """The threshold k: the non-zeros expected in a column if their `share` is known, else 10 r ln n."""
    _require(1 <= rank <= channels, "the rank must be from 1 to the number of channels")
    _require(share is None or 0 < share <= 1, "the share of non-zeros must be above 0 and at most 1")
    k = 10 * rank * math.log(channels) if share is None else share * channels
    return min(max(round(k), 1), channels)


def published_window(channels: int) -> int:
    """The samples in a block: 1 below 1000 channels, and 2 ln n from there on."""
    return 1 if channels < 1000 else round(2 * math.log(channels))


def samples_needed(
    channels: int,
    rank: int,
    error: float,
    noise: float,
    *,
    signal: float = 1.0,
    failure: float = 0.05,
    constant: float = 1.0,
    rho: float | None = None,
) -> int:
    """Samples after which sin θ ≤ `error` with β = 1, but for a chance of `failure` (equation E1).

        tW ≥ C ln(2/δ) r² / (ε ρ)² · (√r + (σₙ²/σₓ² + 2 σₙ/σₓ) √n)²

    `noise` and `signal` are the standard deviations σₙ and σₓ in x = A w + noise, for an orthonormal A.
    The proof leaves the `constant` C open, and holds for 0 < `rho` ≤ r, by default r.
    """
    rho = rank if rho is None else rho
    _require(1 <= rank <= channels, "the rank must be from 1 to the number of channels")
    _require(0 < error <= 1 and 0 < failure < 1, "error and failure must lie between 0 and 1")
    _require(
        0 <= noise < math.inf and signal > 0, "the noise cannot be negative, and the signal must be above 0"
    )
    _require(
        0 < rho <= rank and 0 < constant < math.inf, "rho must be in (0, rank], and the constant above 0"
    )
    ratio = noise / signal
    spread = math.sqrt(rank) + (ratio**2 + 2 * ratio) * math.sqrt(channels)
    return math.ceil(constant * math.log(2 / failure) * (rank * spread / (error * rho)) ** 2)


def _require(holds: bool, rule: str) -> None:
    if not holds:
        raise InputError(rule)
