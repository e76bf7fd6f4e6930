"""OPIT's state, and the loop that feeds it blocks. The state is in double precision, whatever comes in."""

import math

import numpy as np

from ..jit import lean_kernel
from .estimate import Estimate
from .forgetting import DEAD
from .lanes import axpy, dot, entry, load, padded, store, total, width, zeros
from .opening import Opening
from .products import inner
from .small import multiply, solve, square
from .steps import Work, dense_step, published_step

# A bin's tally: sums that fade like the covariance, the sum of squared weights, and two that do not fade.
_WEIGHT, _ENERGY, _HOLES, _REPORTED, _SQUARES, _BLOCKS, _SURPRISED = range(7)
_LARGEST = 1e120  # a larger square counts as missing
_UPKEEP = 64  # blocks


class Tracker:
    """A rank-r basis in each of several bins, and the sums from which its eigenvalues and noise follow."""

    def __init__(self, bins: int, window: int, n: int, rank: int, dtype: np.dtype) -> None:
        self._bins, self._window, self._n = bins, window, n
        self._dtype = np.result_type(dtype, np.float64)
        self._X = padded(self._dtype, window, n)
        self._power = padded(self._dtype, bins, n)  # real numbers, in X's type so that they share its lanes
        self._missed = np.zeros((bins, n))  # the weight of the samples that lacked each channel
        self._tally = np.zeros((bins, 7))
        self._rank, self._U, self._H = 0, np.empty((bins, 0, n)), np.empty((bins, 0, 0))
        self._S: np.ndarray | None = None
        self.resize(rank)
        self._opening: Opening | None = Opening(bins, window, n, rank)

    def resize(self, r: int) -> None:
        """Keep the strongest r vectors, or add new ones."""
        kept, n, W = min(r, self._rank), self._n, self._window
        values, vectors = self._eigen() if kept else (np.empty((self._bins, 0)), self._U.mT)
        self._rank, self._S, self._opening = r, None, None
        self._U, self._H = padded(self._dtype, self._bins, r, n), padded(self._dtype, self._bins, r, r)
        self._load(values[:, :kept], vectors[..., :kept])
        random = np.random.default_rng(kept)
        for j in range(kept, r):
            U, new = self._U[:, :j, :n], random.standard_normal((1, n))
            for _ in range(2):
                new = new - (new.conj() @ U.mT).conj() @ U
            self._U[:, j : j + 1, :n] = new / np.linalg.norm(new, axis=-1, keepdims=True)
        shapes = (r, W), (W, r), (r, r + W), (r, r), (r, r), (r, r)
        self._work = tuple(padded(self._dtype, *shape) for shape in shapes)

    def add(self, blocks: np.ndarray, beta: float, sparsity: int | str | None, qr: bool) -> None:
        """Take (blocks, bins, W, n)."""
        while (opening := self._opening) and not opening.over and sparsity == "auto" and qr and len(blocks):
            first, blocks = blocks[: opening.wanted], blocks[opening.wanted :]
            self._track(first, beta, sparsity, qr)
            opening.add(first, beta)
            if not opening.wanted and (exact := opening.renewal(self._tally[:, _WEIGHT])):
                self._load(*exact)
        if len(blocks):
            self._opening = None
        self._track(blocks, beta, sparsity, qr)

    def _load(self, values: np.ndarray, vectors: np.ndarray) -> None:
        r = values.shape[1]
        self._U[:, :r, : self._n], self._H[:, :r, :r] = vectors.mT, values[:, None] * np.eye(r)

    def _track(self, blocks: np.ndarray, beta: float, sparsity: int | str | None, qr: bool) -> None:
        dense = qr and not isinstance(sparsity, int)
        if dense != (self._S is None):
            self.resize(self._rank)
        sums = self._power, self._missed, self._tally
        common = blocks, float(beta), DEAD, self._rank, self._U, self._X, self._work, *sums
        if dense:
            _track(*common, self._H, sparsity == "auto", None, None, None, 0, qr)
            return
        if self._S is None:
            r, self._S = self._rank, padded(self._dtype, self._bins, self._rank, self._n)
            self._S[:, :r] = self._H[:, :r, :r].mT @ self._U[:, :r]
            self._Q, self._levels = padded(self._dtype, r, self._n), np.zeros((self._bins, r))
        k = sparsity if isinstance(sparsity, int) else self._n
        _track(*common, None, False, self._S, self._Q, self._levels, k, qr)

    def fade(self, factor: float) -> None:
        for sums in self._power, self._missed, self._H if self._S is None else self._S:
            sums *= factor
        self._tally[:, :_SQUARES] *= factor
        self._tally[:, _SQUARES] *= factor**2

    def estimate(self) -> Estimate:
        """The leading eigenvectors so far, as one report."""
        tally = self._tally
        weight = np.maximum(tally[:, _WEIGHT, None], 1e-300)
        values, basis = self._eigen()
        values, power = values / weight, np.real(self._power[: self._bins, : self._n]) / weight
        if tally[:, _HOLES].any():  # what was filled in held no noise
            seen = 1 - self._missed / weight
            fit = np.einsum("bir,bir,br->bi", basis, basis.conj(), values).real
            power = np.where(seen > DEAD, power + np.maximum(power - fit, 0) * (1 / seen.clip(DEAD) - 1), 0)
            if (seen <= DEAD).any():
                basis = np.linalg.qr(basis * (seen > DEAD)[..., None])[0]
        snapshots = tally[:, _WEIGHT] ** 2 / np.maximum(tally[:, _SQUARES], 1e-300)
        carried = tally[:, _REPORTED] / weight[:, 0]
        tally[:, _REPORTED] = tally[:, _WEIGHT]
        return Estimate(*(a[None] for a in (basis, values, power, snapshots, weight[:, 0], carried)))

    def _eigen(self) -> tuple[np.ndarray, np.ndarray]:
        """Eigenvalues (bins, r), falling, and eigenvectors (bins, n, r) within the basis."""
        r, n = self._rank, self._n
        U, H = self._U[:, :r, :n].mT, self._H[:, :r, :r]
        if self._S is not None:
            U, T = np.linalg.qr(U)  # which the plain normalisation has not done
            H = U.conj().mT @ self._S[:, :r, :n].mT @ np.linalg.pinv(T, rtol=1e-6)
        values, V = np.linalg.eigh(-(H + H.conj().mT) / 2)
        return np.maximum(-values, 0), U @ V


@lean_kernel
def _track(
    x: np.ndarray,
    beta: float,
    dead: float,
    r: int,
    Us: np.ndarray,
    X: np.ndarray,
    work: Work,
    power: np.ndarray,
    all_missed: np.ndarray,
    tallies: np.ndarray,
    Hs: np.ndarray | None,
    improved: bool,
    Ss: np.ndarray | None,
    Q: np.ndarray | None,
    levels: np.ndarray | None,
    k: int,
    qr: bool,
) -> None:
    """Either Hs is None, or Ss, Q and levels are. Numba compiles only the form that is in use."""
    blocks, bins, W, n = x.shape
    for f in range(bins):
        U, missed, tally = Us[f], all_missed[f], tallies[f]
        for b in range(blocks):
            fresh, present = 0.0, W
            keep = 0.0 if tally[_WEIGHT] < 1e-100 else beta**3 if tally[_SURPRISED] else beta
            for t in range(W):
                for i in range(n):
                    X[t, i] = x[b, f, t, i]
                    fresh += square(X[t, i])
            if not fresh < _LARGEST:
                if Hs is not None:
                    present, keep = _mend(X, U, Hs[f], (r, W, n), keep, dead, True, missed, tally, work)
                if Ss is not None:
                    inner(work[5], U, r, Ss[f], r, n, False)
                    present, keep = _mend(X, U, work[5], (r, W, n), keep, dead, qr, missed, tally, work)
            elif tally[_HOLES]:
                for i in range(n):
                    missed[i] *= keep
                tally[_HOLES] *= keep
            lanes = zeros(X)
            for i in range(0, n, width(X)):
                squares = zeros(X)
                for t in range(W):
                    squares = dot(load(X, t, i), load(X, t, i), squares)
                store(power, f, i, axpy(keep, load(power, f, i), squares))
                lanes = axpy(1, squares, lanes)
            fresh = total(lanes).real
            energy = keep * tally[_ENERGY] + fresh + 1e-200
            tally[_BLOCKS] += 1
            upkeep = int(tally[_BLOCKS]) % _UPKEEP == 0
            if upkeep:
                _flush(power[f], missed, tally)
                _dither(U, r, n, 1.0)
                if Ss is not None:
                    _dither(Ss[f], r, n, energy)
            held = keep if energy > 1e-150 else 0.0
            tally[_SURPRISED] = 0
            if Hs is not None:
                H, usual = Hs[f], tally[_ENERGY]
                for j in range(r):
                    usual -= entry(H, j, j).real
                inside = dense_step(U, H, X, (r, W, n), held, energy, improved, upkeep, work)
                if improved and (fresh - inside) * tally[_WEIGHT] > 2 * W * usual:
                    tally[_SURPRISED] = _surprising(fresh - inside, usual, (r, W, n), tally)
            if Ss is not None and Q is not None and levels is not None:
                published_step(U, Ss[f], Q, X, (r, W, n), held, energy, k, qr, levels[f], work)
            tally[_WEIGHT] = keep * tally[_WEIGHT] + present
            tally[_SQUARES] = keep * keep * tally[_SQUARES] + present
            tally[_REPORTED] *= keep
            tally[_ENERGY] = energy


@lean_kernel
def _surprising(outside: float, usual: float, sizes: tuple[int, int, int], tally: np.ndarray) -> bool:
    """Whether a block had far more energy outside the basis than noise and the basis's own error explain."""
    r, W, n = sizes
    if not tally[_WEIGHT] ** 2 > r * tally[_SQUARES] or r == n:
        return False
    settled = 1 - r * tally[_SQUARES] / tally[_WEIGHT] ** 2
    expected = W * max(usual, 1e-11 * tally[_ENERGY]) / tally[_WEIGHT] / settled**2
    return outside > expected * (2 + 8 / math.sqrt(W * (n - r)))


@lean_kernel
def _dither(U: np.ndarray, r: int, n: int, size: float) -> None:
    """A basis that had become exactly orthogonal to a new source would never find it."""
    for j in range(r):
        for i in range(n):
            U[j, i] += 1e-20 * size * (((i + 1) * (j + 1) * 40503 & 1023) - 511.5)


@lean_kernel
def _flush(power: np.ndarray, missed: np.ndarray, tally: np.ndarray) -> None:
    """Zero the sums that have faded away, before they reach the slow subnormal range."""
    for i in range(len(missed)):
        power[i] *= power[i].real > 1e-200
        missed[i] *= missed[i] > 1e-20 * tally[_WEIGHT]
    for k in (_HOLES, _REPORTED):
        tally[k] *= tally[k] > 1e-20 * tally[_WEIGHT]


@lean_kernel
def _mend(
    X: np.ndarray,
    U: np.ndarray,
    H: np.ndarray,
    sizes: tuple[int, int, int],
    keep: float,
    dead: float,
    fill: bool,
    missed: np.ndarray,
    tally: np.ndarray,
    work: Work,
) -> tuple[int, float]:
    """Replace missing entries by their mean, given the rest of the sample and the covariance U H Uᴴ + σ² I.

    That is U z, where (H Uₒᴴ Uₒ + σ² I) z = H Uₒᴴ xₒ and o marks the observed rows. Dead channels become 0.
    Returns how many samples held anything, and how much of the past to keep.
    """
    (r, W, n), (Z, _, A, C, _, _) = sizes, work
    present, live, noise = 0, 0, tally[_ENERGY]
    gone = (1 - dead) * tally[_WEIGHT]  # a channel that has missed this much is dead
    for t in range(W):
        holes = gaps = 0
        for i in range(n):
            hole = not square(X[t, i]) < _LARGEST
            holes, gaps = holes + hole, gaps + (hole and missed[i] < gone)
        present, live = present + (holes < n), live + (holes < n) * gaps
    if live:  # early guesses are poor, and each later one inherits their error: let them fade even if β = 1
        keep = min(keep, 1 - 3.5 * live / (2.5 * live + present * n) * W / (tally[_WEIGHT] + W))
    for j in range(r):
        noise -= H[j, j].real
    noise = max(noise / max(n - r, 1), 1e-9 * tally[_ENERGY], 1e-200)
    for i in range(n):
        missed[i] *= keep
    gone *= keep
    tally[_HOLES] = keep * tally[_HOLES] + 1
    for t in range(W):
        holes = 0
        for j in range(r):
            Z[j, 0] = A[j, r] = 0
            for k in range(r):
                C[j, k] = j == k
        for i in range(n):
            hole = not square(X[t, i]) < _LARGEST
            holes += hole
            for j in range(r if fill and live else 0):
                if not hole:
                    Z[j, 0] += U[j, i].conjugate() * X[t, i]
                for k in range(r if hole else 0):
                    C[j, k] -= U[j, i].conjugate() * U[k, i]
        if fill and live and 0 < holes < n:
            multiply(A, H, C, r)
            for j in range(r):
                A[j, r] = 0
                for k in range(r):
                    A[j, r] += H[j, k] * Z[k, 0] * (1 / noise)
                    A[j, k] = A[j, k] * (1 / noise) + (j == k)
            solve(A, r, r + 1)
        for i in range(n):
            if not square(X[t, i]) < _LARGEST:
                X[t, i] = 0
                for j in range(r if missed[i] < gone else 0):
                    X[t, i] += U[j, i] * A[j, r]
                missed[i] += holes < n
        gone += (1 - dead) * (holes < n)
    return present, keep
