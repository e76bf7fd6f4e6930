"""OPIT: online power iteration with thresholding (Thanh, Abed-Meraim, Trung and Hafiane, ICASSP 2022)."""

import math
from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from ...pipeline import Field, InputError, Message, Stream, read_only
from ..jit import kernel
from ..schedule import Interval
from .forgetting import NO_REPORTS, Beta, BlockSize, Forgetting, Rows, Seconds
from .leading import leading

Count = Annotated[int, Meta(ge=1)]


class Opit(Forgetting):
    """Samples, blocks or covariance → subspace.

    A report holds an orthonormal `basis` ([bins,] n, rank); its `eigenvalues`, falling; `noise`, the mean
    of the other eigenvalues; each channel's `power`, 0 where it is dead; and `snapshots`. All are powers
    a sample. Each covariance report gives one converged report, whatever `interval` is.
    """

    rank: Count = 1
    beta: Beta = 0.99
    window: BlockSize = 1
    sparsity: Count | Literal["auto"] | None = "auto"
    interval: Interval = 0.1
    memory: Seconds | None = None

    @property
    def basis(self) -> np.ndarray:
        """([bins,] channels, rank), orthonormal."""
        return self._latest("basis")

    @property
    def eigenvalues(self) -> np.ndarray:
        """The power along each column of the basis."""
        return self._latest("eigenvalues")

    def prepare(self, stream: Stream) -> Stream:
        stream.expect("samples", "blocks", "covariance")
        self._read_layout(stream, self.window)
        bins, n, r = math.prod(self._bins), self._channels, self.rank
        if r > n:
            raise InputError(f"a rank of {r} needs at least {r} channels, but the input has {n}: lower it")
        self._last: Rows | None = None
        if stream.kind == "covariance":
            leading(np.zeros((0, bins, n, n), self._dtype), r)
        else:
            start = np.linalg.qr(np.random.default_rng(0).normal(size=(n, r)))[0].T
            self._U = np.tile(start, (bins, 1, 1)).astype(self._double, order="C")
            self._S, self._sums = np.zeros_like(self._U), np.zeros((bins, n + 2))
            self._take(read_only(np.empty((0, bins, self._size, n), self._dtype)), NO_REPORTS)
        fields = {
            "sample": Field.of(np.int64),
            "basis": Field.of(self._dtype, *self._bins, n, r),
            "eigenvalues": Field.of(np.float64, *self._bins, r),
            "noise": Field.of(np.float64, *self._bins),
            "snapshots": Field.of(np.float64, *self._bins),
            "power": Field.of(np.float64, *self._bins, n),
        }
        return self._describe(self._source.derive("subspace", fields))

    def process(self, message: Message) -> Iterator[Message]:
        if self._source.kind != "covariance":
            yield from super().process(message)
        elif reports := len(message["sample"]):
            R = message["matrix"].reshape(reports, -1, self._channels, self._channels)
            R = R if np.isfinite(R.view(self._real)).all() else np.where(np.isfinite(R), R, 0)
            weight = np.maximum(message["weight"].reshape(reports, -1, 1), 1e-300)
            values, basis = leading(R, self.rank)
            power = np.real(R.diagonal(axis1=2, axis2=3)) / weight
            rows = _report(basis, values / weight, power, message["snapshots"])
            self._last = {name: array[-1:] for name, array in rows.items()}
            self._start, self._gap_estimated = message.start, message.gap_estimated
            yield self._message(message["sample"], rows)

    def _take(self, data: np.ndarray, due: np.ndarray) -> Rows:
        U, S, sums = (np.empty((len(due), *a.shape), a.dtype) for a in (self._U, self._S, self._sums))
        k = self.sparsity if isinstance(self.sparsity, int) else self._channels
        _track(data, float(self._beta), k, due, self._U, self._S, self._sums, U, S, sums)
        if not len(due):
            return {}
        H, weight = U.conj() @ S.mT, np.maximum(sums[..., -2:-1], 1e-300)
        values, V = np.linalg.eigh((H + H.conj().mT) / 2)
        snapshots = sums[..., -2] ** 2 / np.maximum(sums[..., -1], 1e-300)
        return _report(U.mT @ V[..., ::-1], values[..., ::-1] / weight, sums[..., :-2] / weight, snapshots)

    def _now(self) -> Rows:
        if self._last is not None:
            return self._last
        nothing = np.empty((0, len(self._U), self._size, self._channels), self._dtype)
        return self._take(read_only(nothing), np.array([-1], np.intp))

    def _fade(self, factor: float) -> None:
        self._S *= factor
        self._sums *= factor
        self._sums[:, -1] *= factor


def _report(basis: np.ndarray, values: np.ndarray, power: np.ndarray, snapshots: np.ndarray) -> Rows:
    values = np.maximum(values, 0)
    others = np.maximum(np.count_nonzero(power, axis=-1) - values.shape[-1], 1)
    noise = np.maximum(power.sum(-1) - values.sum(-1), 0) / others
    return {"basis": basis, "eigenvalues": values, "noise": noise, "power": power, "snapshots": snapshots}


@kernel
def _track(
    x: np.ndarray,
    beta: float,
    k: int,
    due: np.ndarray,
    Us: np.ndarray,
    Ss: np.ndarray,
    sums: np.ndarray,
    U_out: np.ndarray,
    S_out: np.ndarray,
    sums_out: np.ndarray,
) -> None:
    blocks, bins, W, n = x.shape
    r = Us.shape[1]
    X, Q, T = np.empty(n, Us.dtype), np.empty((r, n), Us.dtype), np.empty((r, n), Us.dtype)
    zero, size = Us[0, 0, 0] * 0, np.empty(n)
    for f in range(bins):
        U, S, report = Us[f], Ss[f], 0
        for b in range(-1, blocks):
            if b >= 0:
                for j in range(r):
                    for i in range(n):
                        T[j, i] = beta * S[j, i]
                for i in range(n + 2):
                    sums[f, i] *= beta
                sums[f, n + 1] *= beta
                for t in range(W):
                    present = False
                    for i in range(n):
                        seen = abs(x[b, f, t, i].real) + abs(x[b, f, t, i].imag) < 1e60
                        X[i] = x[b, f, t, i] if seen else 0
                        sums[f, i] += X[i].real ** 2 + X[i].imag ** 2
                        present |= seen
                    sums[f, n] += present
                    sums[f, n + 1] += present
                    for j in range(r):
                        z = zero
                        for i in range(n):
                            z += U[j, i] * X[i].conjugate()
                        for i in range(n):
                            T[j, i] += X[i] * z
                for j in range(r):
                    least = 0.0
                    if k < n:
                        for i in range(n):
                            size[i] = abs(T[j, i])
                        low, high = 0.0, size.max()
                        for _ in range(60):
                            least, above = (low + high) / 2, 0
                            for i in range(n):
                                above += size[i] >= least
                            if above == k:
                                break
                            low, high = (least, high) if above > k else (low, least)
                    for attempt in range(r + 2):  # a column with nothing new falls back on an old one
                        before = after = 0.0
                        for i in range(n):
                            kept = T[j, i] if least == 0 or size[i] >= least else zero
                            Q[j, i] = U[(j + attempt - 1) % r, i] if attempt else kept
                            before += Q[j, i].real ** 2 + Q[j, i].imag ** 2
                        for c in range(2 * j):
                            z = zero
                            for i in range(n):
                                z += Q[c % j, i].conjugate() * Q[j, i]
                            for i in range(n):
                                Q[j, i] -= z * Q[c % j, i]
                        for i in range(n):
                            after += Q[j, i].real ** 2 + Q[j, i].imag ** 2
                        if after > 1e-24 * before + 1e-280:
                            for i in range(n):
                                Q[j, i] *= 1 / math.sqrt(after)
                            break
                for j in range(r):
                    for i in range(n):
                        S[j, i] = 0
                    for c in range(r):
                        z = zero
                        for i in range(n):
                            z += U[c, i].conjugate() * Q[j, i]
                        for i in range(n):
                            S[j, i] += T[c, i] * z
                for j in range(r):
                    for i in range(n):
                        U[j, i] = Q[j, i]
            if report < len(due) and due[report] == b:
                for j in range(r):
                    for i in range(n):
                        U_out[report, f, j, i], S_out[report, f, j, i] = U[j, i], S[j, i]
                for i in range(n + 2):
                    sums_out[report, f, i] = sums[f, i]
                report += 1
