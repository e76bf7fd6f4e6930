"""The covariance of the channels, with a fading past."""

import math

import numpy as np

from ...pipeline import Field, InputError, Stream, read_only
from ..jit import kernel
from ..schedule import Interval
from .forgetting import NO_REPORTS, Beta, BlockSize, Forgetting, Rows, Seconds

MAX_VALUES = 2**26  # bins × channels²
_TILE = 64


class Covariance(Forgetting):
    """Samples or blocks → covariance: R ← βR + Σ x xᴴ, once a block.

    A report holds `matrix` ([bins,] n, n); `weight`, which divides it to give the mean of x xᴴ; and
    `snapshots`, the number of equally weighted samples that would be as good. An entry that missed samples
    (NaN or inf) is scaled up to the common weight. A dead channel's row and column are zero.
    """

    beta: Beta = 0.99
    window: BlockSize = 1
    interval: Interval = 0.1
    normalise: bool = False
    """Scale each report to a unit diagonal; its weight is then 1."""
    memory: Seconds | None = None

    changeable = ("beta", "memory")

    @property
    def matrix(self) -> np.ndarray:
        """R, ([bins,] n, n)."""
        return self._latest("matrix")

    def prepare(self, stream: Stream) -> Stream:
        stream.expect("samples", "blocks")
        self._read_layout(stream, self.window)
        bins, n = math.prod(self._bins), self._channels
        if bins * n * n > MAX_VALUES:
            raise InputError(
                f"a covariance of {n} channels is too large: the limit is {math.isqrt(MAX_VALUES // bins)}. "
                "Opit takes the samples themselves at any size"
            )
        self._sums = np.zeros((bins, n, n), self._double)
        self._missed = np.zeros((bins, n, n))
        self._weights = np.zeros((bins, 2))
        self._take(read_only(np.empty((0, bins, self._size, n), self._dtype)), NO_REPORTS)
        fields = {
            "sample": Field.of(np.int64),
            "matrix": Field.of(self._dtype, *self._bins, n, n),
            "weight": Field.of(np.float64, *self._bins),
            "snapshots": Field.of(np.float64, *self._bins),
        }
        return self._describe(self._source.derive("covariance", fields))

    def _take(self, data: np.ndarray, due: np.ndarray) -> Rows:
        matrix = np.empty((len(due), *self._sums.shape), self._dtype)
        counts = np.empty((2, len(due), len(self._sums)))
        state = self._sums, self._missed, self._weights
        _accumulate(data, float(self._beta), due, self.normalise, *state, matrix, counts)
        return {"matrix": matrix, "weight": counts[0], "snapshots": counts[1]}

    def _now(self) -> Rows:
        nothing = np.empty((0, len(self._sums), self._size, self._channels), self._dtype)
        return self._take(read_only(nothing), np.array([-1], np.intp))

    def _fade(self, factor: float) -> None:
        self._sums *= factor
        self._missed *= factor
        self._weights *= [factor, factor**2]


@kernel
def _accumulate(
    x: np.ndarray,
    beta: float,
    due: np.ndarray,
    normalise: bool,
    R: np.ndarray,
    missed: np.ndarray,
    weights: np.ndarray,
    matrix: np.ndarray,
    counts: np.ndarray,
) -> None:
    blocks, bins, W, n = x.shape
    row, seen, gain = np.empty(n, R.dtype), np.empty(n, np.bool_), np.empty(n)
    for f in range(bins):
        done = 0
        for k in range(len(due) + 1):
            stop = due[k] + 1 if k < len(due) else blocks
            for b in range(done, stop):
                keep = beta if weights[f, 0] > 1e-100 else 0.0
                for i in range(n):
                    for j in range(i + 1):
                        R[f, i, j] *= keep
                        missed[f, i, j] *= keep
                weights[f, 0] *= keep
                weights[f, 1] *= keep * keep
                for t in range(W):
                    present = 0
                    for i in range(n):
                        seen[i] = abs(x[b, f, t, i].real) + abs(x[b, f, t, i].imag) < 1e100
                        row[i] = x[b, f, t, i] if seen[i] else 0
                        present += seen[i]
                    if present == 0:
                        continue
                    weights[f, 0] += 1
                    weights[f, 1] += 1
                    for i in range(n):
                        for j in range(i + 1):
                            R[f, i, j] += row[i] * row[j].conjugate()
                    if present < n:
                        for i in range(n):
                            for j in range(i + 1):
                                missed[f, i, j] += not (seen[i] and seen[j])
            done = stop
            if k == len(due):
                break
            weight = weights[f, 0]
            for i in range(n):
                share = 1 - missed[f, i, i] / weight
                live = share > 0.05 and R[f, i, i].real > 1e-200
                gain[i] = 0.0 if not live else math.sqrt(share / R[f, i, i].real) if normalise else 1.0
                for j in range(i + 1):
                    share = 1 - missed[f, i, j] / weight
                    value = R[f, i, j] * (gain[i] * gain[j] / share if share > 1e-6 else 0.0)
                    matrix[k, f, j, i] = value.conjugate()
                    matrix[k, f, i, j] = value if j < i else value.real
            counts[0, k, f] = 1.0 if normalise else weight
            counts[1, k, f] = weight * weight / weights[f, 1] if weights[f, 1] > 0 else 0.0
