"""OPIT: online power iteration with thresholding (Thanh, Abed-Meraim, Trung and Hafiane, ICASSP 2022)."""

import math
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

import numpy as np
from msgspec import Meta
from numpy.typing import ArrayLike

from ...pipeline import Field, InputError, Message, Stream
from ...pipeline.message import as_floats, as_samples
from ..schedule import Interval
from .estimate import Estimate, change, count_sources, upright
from .forgetting import NO_REPORTS, Beta, BlockSize, Forgetting, Rows, Seconds
from .leading import estimate_from, thresholded
from .sparse import can_be_sparse, compile_for, sparsify
from .tracker import Tracker

Count = Annotated[int, Meta(ge=1)]
MAX_VALUES = 2**27  # bins × channels × rank, and the same for the window


class Opit(Forgetting):
    """Samples, blocks or covariance → subspace: the directions that hold the energy of R ← βR + Σ x xᴴ.

    A report holds an orthonormal `basis` ([bins,] n, r), its `eigenvalues`, falling, and the `rank` in use,
    past which both are zero; `noise`, the mean of the other eigenvalues; each channel's `power`, 0 where it
    is dead; and `snapshots`. Powers are per sample. Without bins it also holds `support` and `change`.
    Each covariance report gives one converged report, whatever `interval` is.
    """

    rank: Count | Literal["auto"] = 1
    """The dimension of the subspace, or "auto" to count the sources that stand out of the noise."""
    beta: Beta = 0.99
    window: BlockSize = 1
    sparsity: Count | Literal["auto"] | None = "auto"
    """"auto" finds the support; k keeps each column's k largest entries, as published; None keeps all."""
    interval: Interval = 0.1
    memory: Seconds | None = None
    centre: bool = False
    """Remove each channel's mean, which fades like the rest."""
    max_rank: Count = 16
    """The most sources that rank="auto" can find."""
    qr: bool = True
    """False replaces the QR step with the paper's plain normalisation."""

    changeable = ("beta", "memory", "rank", "sparsity")

    @property
    def basis(self) -> np.ndarray:
        """([bins,] channels, rank), orthonormal. With rank="auto", it has a column for each source found."""
        return self._in_use("basis")

    @property
    def eigenvalues(self) -> np.ndarray:
        """The power along each column of the basis."""
        return self._in_use("eigenvalues")

    @property
    def noise(self) -> np.ndarray:
        """The power in each dimension outside the basis."""
        return self._latest("noise")[()]

    @property
    def support(self) -> np.ndarray:
        """(channels,), true for those that carry the subspace."""
        return self._latest("support")

    @property
    def components(self) -> np.ndarray:
        """(channels, rank): the sparsest columns that span the basis, each zero off its own support."""
        self._latest("support")
        return self._components.astype(self._dtype)

    @property
    def changed(self) -> float:
        """From 0 to 1: the share of the signal since the last look or report that left the subspace."""
        return self._latest("change").item()

    def project(self, data: ArrayLike) -> np.ndarray:
        """Uᴴx for samples (time, channel), as (time, rank). Missing entries are fitted from the others."""
        x, U = as_samples(data), self.basis
        if U.shape[:-1] != x.shape[1:]:
            raise InputError(f"samples of shape {x.shape} do not fit a basis of shape {U.shape}")
        return projections(x if self._centre is None else x - self._centre.mean.astype(self._dtype), U)

    def fit(self, covariance: ArrayLike, snapshots: float = 1e6) -> Self:
        """Take the mean of x xᴴ over this many samples, (n, n), in place of all that came before."""
        R = np.asarray(covariance)
        if R.ndim != 2 or R.shape[0] != R.shape[1] or not R.size or R.dtype.kind not in "iufc":
            raise InputError(f"a covariance must be a square matrix of numbers, not {R.dtype} {R.shape}")
        if not 1 <= snapshots < math.inf:
            raise InputError(f"a covariance needs at least one snapshot, not {snapshots}")
        R = as_floats(R) if R.dtype.kind in "fc" else R.astype(float)
        arrays = {"sample": [1], "matrix": R[None], "weight": [1.0], "snapshots": [float(snapshots)]}
        self(Message.of_samples(R[:1]).derive("covariance", **arrays))
        return self

    def prepare(self, stream: Stream) -> Stream:
        stream.expect("samples", "blocks", "covariance")
        self._read_layout(stream, self.window, self.centre)
        self._tracker: Tracker | None = None
        self._before: tuple[Estimate, int] | None = None  # the last report, before sparsity, and its rank
        self._last: Rows | None = None  # the last report, until more data comes
        self._width = self._check_rank()
        if stream.kind != "covariance":
            self._tracker = Tracker(
                math.prod(self._bins), self._size, self._channels, self._width, self._dtype
            )
        elif self.centre:
            raise InputError(
                "a covariance no longer holds the mean: set centre on the Covariance node instead"
            )
        return self._configure()

    def change(self, name: str, value: Any) -> None:
        previous = self.settings
        super().change(name, value)
        if self.inputs and name in ("rank", "sparsity"):
            try:
                width = self._check_rank()
            except InputError:
                setattr(self, name, previous[name])
                raise
            if self._tracker and width != self._width:
                self._tracker.resize(width)
            self._width, self._last = width, None
            self._configure()

    def process(self, message: Message) -> Iterator[Message]:
        if self._tracker:
            yield from super().process(message)
        elif len(message["sample"]):
            self._matrices = message
            self._start, self._gap_estimated = message.start, message.gap_estimated
            yield self._message(message["sample"], self._solve(message.arrays))

    def _check_rank(self) -> int:
        """How many columns to track."""
        n = self._channels
        r = max(min(self.max_rank, n - 1), 1) if self.rank == "auto" else self.rank
        if r > n:
            raise InputError(f"a rank of {r} needs at least {r} channels, but the input has {n}: lower it")
        if (values := math.prod(self._bins) * n * max(r, self._size)) > MAX_VALUES and self._blocks_come:
            raise InputError(
                f"tracking {n} channels at rank {r} in blocks of {self._size} takes {values} values, and the "
                f"limit is {MAX_VALUES}: lower the rank or the window, or pick fewer channels"
            )
        return r

    @property
    def _blocks_come(self) -> bool:
        return self._source.kind != "covariance"

    def _configure(self) -> Stream:
        """Compile what the settings call for, and describe the output."""
        bins, n, r = self._bins, self._channels, self._width
        if self._tracker:
            self._feed(self._no_blocks, NO_REPORTS)
        else:
            estimate_from({"matrix": self._no_blocks, "weight": np.empty(0), "snapshots": np.empty(0)}, r)
        if self._seeks and not bins and can_be_sparse(n, 1 if self.rank == "auto" else r):
            compile_for(self._double)
        fields = {
            "sample": Field.of(np.int64),
            "basis": Field.of(self._dtype, *bins, n, r),
            "eigenvalues": Field.of(np.float64, *bins, r),
            "rank": Field.of(np.int64, *bins),
            "noise": Field.of(np.float64, *bins),
            "snapshots": Field.of(np.float64, *bins),
            "power": Field.of(np.float64, *bins, n),
        }
        if not bins:
            fields |= {"support": Field.of(bool, n), "change": Field.of(np.float64)}
        return self._describe(self._source.derive("subspace", fields))

    def _take(self, data: np.ndarray, due: np.ndarray) -> Rows:
        assert self._tracker
        reports = []
        for index, part in enumerate(np.split(data, due + 1) if len(due) else [data]):
            if len(part) or not len(due):
                self._tracker.add(part, self._beta, self.sparsity, self.qr)
                self._last = None
            if index < len(due):
                reports.append(self._now())
        return _stacked(reports)

    def _now(self) -> Rows:
        if self._last is None and self._tracker:
            self._last = self._report(self._tracker.estimate())
        elif self._last is None and hasattr(self, "_matrices"):
            self._solve({name: array[-1:] for name, array in self._matrices.arrays.items()})
        if self._last is None:
            raise InputError("this Opit has had no covariance yet")
        return self._last

    def _fade(self, factor: float) -> None:
        assert self._tracker
        self._tracker.fade(factor)

    def _solve(self, arrays: Any) -> Rows:
        """One report for each of these covariance reports."""
        estimate = estimate_from(arrays, self._width)
        if isinstance(self.sparsity, int) and self.sparsity < self._channels:
            estimate = thresholded(arrays, estimate, self.sparsity)
        if self._bins:
            rows = self._report(estimate)
        else:
            rows = _stacked([self._report(estimate.row(k)) for k in range(len(estimate.weight))])
        self._last = {name: array[-1:] for name, array in rows.items()}
        return rows

    def _report(self, full: Estimate) -> Rows:
        rank, estimate = np.full(full.weight.shape, self._width), full
        if self.rank == "auto":
            rank = count_sources(full, 1e-12 if self._tracker else max(10 * np.finfo(self._real).eps, 1e-12))
            used = np.arange(self._width) < rank[..., None]
            estimate = full._replace(basis=full.basis * used[..., None, :], values=full.values * used)
        rows = {"basis": estimate.basis, "eigenvalues": estimate.values, "power": estimate.power}
        rows |= {"rank": rank, "noise": estimate.noise(rank), "snapshots": estimate.snapshots}
        if not self._bins:
            rows["change"] = np.array([change(*self._before, full) if self._before else 0.0])
            self._before = full, rank.item()
            rows["basis"] = self._refined(estimate, rank.item())[None, None]
            rows["support"] = np.array([self._components.any(axis=1)])
        return rows

    def _refined(self, estimate: Estimate, r: int) -> np.ndarray:
        """The basis of one report without bins. Also sets `_components`."""
        basis, values, power = estimate.basis[0, 0], estimate.values[0, 0, :r], estimate.power[0, 0]
        U, live = basis[:, :r].astype(self._double, copy=False), power > 0
        rows = slice(None) if live.all() else live
        found = (
            sparsify(U[rows], values, power[rows], estimate.snapshots.item()) if self._seeks and r else None
        )
        if found:
            U, self._components = np.zeros_like(U), np.zeros_like(U)
            U[rows], self._components[rows] = found
            del found
            U, self._components = upright(U), upright(self._components)
        else:
            U = upright(U)
            cut = 1e-9 if isinstance(self.sparsity, int) else -1
            self._components = U * (live[:, None] & (np.abs(U) > cut))
        return U if r == self._width else np.hstack([U, basis[:, r:]])

    @property
    def _seeks(self) -> bool:
        return self.sparsity == "auto"

    def _in_use(self, name: str) -> np.ndarray:
        return self._latest(name)[..., : self._latest("rank").max()]


def projections(x: np.ndarray, U: np.ndarray) -> np.ndarray:
    """Uᴴx for each row of x. A row with holes is fitted by least squares, or is NaN if too little is left."""
    seen = np.isfinite(x)
    z = np.where(seen, x, 0) @ U.conj()
    ragged = np.flatnonzero(~seen[:, np.abs(U).max(axis=1, initial=0) > 1e-6].all(axis=1))
    for t in ragged:
        lost = U[~seen[t]]
        gram = np.eye(U.shape[1]) - lost.conj().T @ lost
        z[t] = np.linalg.solve(gram, z[t]) if np.linalg.eigvalsh(gram)[0] > 0.01 else np.nan
    return z


def _stacked(reports: list[Rows]) -> Rows:
    if len(reports) < 2:
        return reports[0] if reports else {}
    return {name: np.concatenate([report[name] for report in reports]) for name in reports[0]}
