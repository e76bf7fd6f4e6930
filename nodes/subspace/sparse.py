"""Finds the zeros of a sparse subspace in a dense estimate of it, and removes the noise that lies there.

Scaled to L = U √Λ / s, with s² = σ² / snapshots, each entry of the estimate carries unit noise. For the right
r × r matrix V, most entries of B = L V are that noise alone. The prior says that a row is idle or not, and
that each entry of a busy row comes from a mixture of Gaussians, of which the first is the bare noise. So it
covers supports that columns share and supports of their own. It is fitted to B by EM, and each entry becomes
its posterior mean. Where a plain Gaussian explains L as well, the subspace is dense and is left alone.
"""

from typing import NamedTuple

import numpy as np

from .estimate import nearest

FEWEST_CHANNELS = 24  # below this, a fitted prior gains too little
_SAMPLE = 1000  # rows: the prior and V are fitted to this many of the largest, and as many of the rest
_CHUNK = 8192  # rows at a time, when the prior is applied
_LEVELS = 8  # Gaussians in the mixture


class Sparse(NamedTuple):
    basis: np.ndarray  # (n, r), orthonormal
    components: np.ndarray  # (n, r), the sparsest unit columns with that span, zero off the support


class _Prior(NamedTuple):
    V: np.ndarray  # (r, r)
    variances: np.ndarray  # (r, levels)
    shares: np.ndarray  # (r, levels)
    busy: float  # the share of rows
    evidence: float  # the log-likelihood, less a charge for what was fitted


def sparsify(U: np.ndarray, values: np.ndarray, power: np.ndarray, snapshots: float) -> Sparse | None:
    """From eigenvectors (n, r), their eigenvalues, and each channel's power. None for a dense subspace."""
    n, r = U.shape
    if n < max(FEWEST_CHANNELS, 3 * r) or snapshots < 2 * r + 4:
        return None
    spread = np.sqrt(_noise(U, values, power, snapshots) / snapshots)[:, None]
    strong = np.count_nonzero(values > snapshots * np.mean(spread**2))
    if not strong:
        return None
    B = U[:, :strong] * np.sqrt(values[:strong])
    B /= spread
    rows, weights = _sample(np.einsum("ij,ij->i", B, B.conj()).real)
    prior = _best_prior(B[rows], weights)
    if prior is None:
        return None
    kept = np.empty(B.shape, bool)
    for first in range(0, n, _CHUNK):
        part = slice(first, first + _CHUNK)
        B[part] = B[part] @ prior.V
        gain = _gains(B[part], prior)
        kept[part] = gain > 0.5
        B[part] *= (gain + 1e-6) * spread[part]  # no column may vanish
    B = _unit(B if strong == r else np.hstack([B, U[:, strong:]]))
    sizes, directions = np.linalg.eigh(B.conj().T @ B)
    if not (sizes[0] > 1e-4 and kept.any()):
        return None
    basis = nearest(B @ (directions / np.sqrt(sizes)), U)
    B[:, :strong] *= kept
    B[:, strong:] = 0
    return Sparse(basis, _unit(B))


def _noise(U: np.ndarray, values: np.ndarray, power: np.ndarray, snapshots: float) -> np.ndarray:
    """Each channel's noise power: the common level, unless channels differ by more than chance."""
    n, r = U.shape
    squares = np.abs(U) ** 2
    rest, room = power - squares @ values, np.maximum(1 - squares.sum(1), 1e-3)
    common = max(rest.sum() / (n - r), 1e-14 * power.mean())
    own = np.log(np.maximum(rest / room / common, 1e-3))
    chance = 2 / (snapshots - r) / room**2  # the variance of `own` if all channels are alike
    real = max(np.mean(own**2 - 1.5 * chance, where=room >= min(room.max(), 0.5)), 0)
    return common * np.exp(own * real / (real + chance)) / (1 - r / snapshots)


def _sample(energy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows that stand for all, and how many each stands for."""
    n = len(energy)
    if n <= 2 * _SAMPLE:
        return np.arange(n), np.ones(n)
    picks = np.r_[np.linspace(0, n - _SAMPLE - 1, _SAMPLE).astype(int), n - _SAMPLE : n]
    return np.argsort(energy)[picks], np.repeat([n / _SAMPLE - 1, 1], _SAMPLE)


def _best_prior(L: np.ndarray, weights: np.ndarray) -> _Prior | None:
    """The likelier of L as it is and L turned to its sparsest, if that beats a Gaussian."""
    (_, r), n, half = L.shape, weights.sum(), _half(L)
    sizes, directions = np.linalg.eigh(L.conj().T @ (weights[:, None] * L))
    if not sizes[0] > 1e-14 * sizes[-1]:
        return None
    whitener = directions / np.sqrt(sizes)
    V = whitener @ _varimax(L @ whitener * weights[:, None] ** 0.25)
    kurtosis = n * (weights @ np.abs(L @ V) ** 4) / (1 + 1 / half)  # 1 for a Gaussian column
    if kurtosis.max() < 1.3 + 6 * r / n:  # the search itself finds this much in a dense subspace
        return None
    priors = [_fit(L, weights, np.eye(r), 0.0)]
    if r > 1:
        V = _sharpen(L, weights, _unit(V))
        charge = half * (r - 1) * np.log1p(weights @ np.abs(L @ V) ** 2).sum()
        priors.append(_fit(L, weights, V, 2 * half * n * np.linalg.slogdet(V)[1] - charge))
    best = max(priors, key=lambda prior: prior.evidence)
    return best if best.evidence > -half * n * (np.log(sizes / n) + 1).sum() else None


def _varimax(D: np.ndarray) -> np.ndarray:
    """The unitary V that maximises Σ |D V|⁴."""
    V, reached = np.eye(D.shape[1], dtype=D.dtype), 0.0
    adjoint = D.conj().T
    for _ in range(40):
        B = D @ V
        squares = np.real(B * B.conj())
        left, sizes, right = np.linalg.svd(adjoint @ (B * (squares - squares.mean(0))))
        V = left @ right
        if sizes.sum() < 1.001 * reached:
            break
        reached = sizes.sum()
    return V


def _sharpen(L: np.ndarray, weights: np.ndarray, V: np.ndarray) -> np.ndarray:
    """Move each column of V until its small entries of L V are down at the noise, however low that is.

    This is reweighted least squares on Σ log(|b|² + ε), with ε falling to the noise. The columns need not
    stay orthogonal: each is only kept out of the span of the others.
    """
    rows, r = L.shape
    outer = (L.conj()[:, :, None] * L[:, None, :]).reshape(rows, r * r) if r <= 32 else None
    floor, steps = weights @ np.abs(L @ V) ** 2 / weights.sum(), 0
    while (steps := steps + (floor.max() <= 4)) <= 3:
        floor = np.maximum(floor, 4)
        trust = weights / (np.abs(L @ V).T ** 2 + floor[:, None])
        grams = np.array([L.conj().T * w @ L for w in trust]) if outer is None else trust @ outer
        others = np.linalg.pinv(V).conj()[:, :, None]
        V = _unit(np.linalg.solve(grams.reshape(r, r, r), others)[..., 0].T)
        floor /= 4
    return V


def _fit(L: np.ndarray, weights: np.ndarray, V: np.ndarray, credit: float) -> _Prior:
    squares, n, r = np.abs(L @ V).T ** 2, weights.sum(), len(V)
    widest = np.maximum(squares.max(1), 16)
    variances = np.column_stack([np.ones(r), np.geomspace(4, widest, _LEVELS - 1, axis=1)])
    likelihoods = _likelihoods(squares, variances, _half(L))
    shares, busy = np.tile(np.r_[_LEVELS - 1, np.ones(_LEVELS - 1)] / (2 * _LEVELS - 2), (r, 1)), 0.5
    for _ in range(20):
        mixed, chance, _ = _posterior(likelihoods, shares, busy)
        counts = shares * (likelihoods @ (weights * chance / mixed)[:, :, None])[..., 0]
        counts += 50 * counts.sum(0) / counts.sum() + 1e-3  # columns learn from each other
        shares, busy = counts / counts.sum(1, keepdims=True), (weights @ chance + 0.5) / (n + 1)
    evidence = weights @ _posterior(likelihoods, shares, busy)[2] + credit - r * np.log(n)
    return _Prior(V, variances, shares, busy, evidence)


def _gains(B: np.ndarray, prior: _Prior) -> np.ndarray:
    """Each entry's posterior mean, as a share of the entry."""
    likelihoods = _likelihoods(np.abs(B.T) ** 2, prior.variances, _half(B))
    mixed, chance, _ = _posterior(likelihoods, prior.shares, prior.busy)
    signal = prior.shares * (1 - 1 / prior.variances)
    return ((signal[:, None] @ likelihoods)[:, 0] * chance / mixed).T


def _likelihoods(squares: np.ndarray, variances: np.ndarray, half: float) -> np.ndarray:
    """(r, levels, rows), of each entry under each Gaussian. Nothing is less likely than the widest's tail."""
    scaled = np.minimum(squares, 50 * variances[:, -1:])[:, None, :] * (-half / variances)[:, :, None]
    np.exp(np.maximum(scaled, -200, out=scaled), out=scaled)
    scaled *= variances[:, :, None] ** -half
    return scaled


def _posterior(likelihoods: np.ndarray, shares: np.ndarray, busy: float) -> tuple[np.ndarray, ...]:
    """Each entry's likelihood in a busy row, each row's chance of being busy, and its log-likelihood."""
    mixed = (shares[:, None] @ likelihoods)[:, 0]
    if_busy, if_idle = np.log(busy) + np.log(mixed).sum(0), np.log1p(-busy) + np.log(likelihoods[:, 0]).sum(0)
    either = np.logaddexp(if_busy, if_idle)
    return mixed, np.exp(if_busy - either), either


def _half(B: np.ndarray) -> float:
    """Half the real numbers in an entry: a Gaussian's density is (exp(−|b|² / v) / v) to this power."""
    return 1.0 if B.dtype.kind == "c" else 0.5


def _unit(columns: np.ndarray) -> np.ndarray:
    columns /= np.maximum(np.sqrt(np.einsum("ij,ij->j", columns, columns.conj()).real), 1e-300)
    return columns
