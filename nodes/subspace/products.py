"""Products of thin matrices, whose rows are long. All matrices come from `lanes.padded`.

With a handful of rows, BLAS spends more time on packing them than on multiplying.
"""

import numpy as np

from ..jit import lean_kernel
from .lanes import axpy, dot, entry, evens, load, odds, pair, store, total, width, zeros

_STRETCH = 512  # columns at a time, so that the rows stay in the cache


@lean_kernel
def inner(out: np.ndarray, A: np.ndarray, rows: int, B: np.ndarray, count: int, n: int, upper: bool) -> None:
    """out[j, t] = Σᵢ conj(A[j, i]) B[t, i], for j < rows, t < count and i < n; if `upper`, for t ≥ j."""
    for first in range(0, n, _STRETCH):
        for j in range(0, rows, 4):
            for t in range(j if upper else 0, count, 2):
                p0 = p1 = p2 = p3 = q0 = q1 = q2 = q3 = zeros(A)
                for i in range(first, min(first + _STRETCH, n), width(A)):
                    p, q = load(B, t, i), load(B, t + 1, i)
                    a = load(A, j, i)
                    p0, q0 = dot(a, p, p0), dot(a, q, q0)
                    a = load(A, j + 1, i)
                    p1, q1 = dot(a, p, p1), dot(a, q, q1)
                    a = load(A, j + 2, i)
                    p2, q2 = dot(a, p, p2), dot(a, q, q2)
                    a = load(A, j + 3, i)
                    p3, q3 = dot(a, p, p3), dot(a, q, q3)
                if first == 0:
                    for k in range(4):
                        out[j + k, t] = out[j + k, t + 1] = 0
                out[j, t] += total(p0)
                out[j, t + 1] += total(q0)
                out[j + 1, t] += total(p1)
                out[j + 1, t + 1] += total(q1)
                out[j + 2, t] += total(p2)
                out[j + 2, t + 1] += total(q2)
                out[j + 3, t] += total(p3)
                out[j + 3, t + 1] += total(q3)


@lean_kernel
def combine(
    out: np.ndarray, rows: int, keep: float, C: np.ndarray, B: np.ndarray, count: int, n: int
) -> None:
    """out[j, i] = keep · out[j, i] + Σₜ C[t, j] B[t, i], for j < rows, t < count and i < n.

    If B is `out`, C must be upper triangular.
    """
    in_place = out.ctypes.data == B.ctypes.data
    for i in range(0, n, 2 * width(out)):
        k = i + width(out)
        for j in range((rows - 1) // 4 * 4, -1, -4):
            p0 = p1 = p2 = p3 = q0 = q1 = q2 = q3 = zeros(out)
            for t in range(min(count, j + 4) if in_place else count):
                p, q = load(B, t, i), load(B, t, k)
                c = entry(C, t, j)
                p0, q0 = axpy(c, p, p0), axpy(c, q, q0)
                c = entry(C, t, j + 1)
                p1, q1 = axpy(c, p, p1), axpy(c, q, q1)
                c = entry(C, t, j + 2)
                p2, q2 = axpy(c, p, p2), axpy(c, q, q2)
                c = entry(C, t, j + 3)
                p3, q3 = axpy(c, p, p3), axpy(c, q, q3)
            for row, p, q in ((j, p0, q0), (j + 1, p1, q1), (j + 2, p2, q2), (j + 3, p3, q3)):
                store(out, row, i, axpy(keep, load(out, row, i), p))
                store(out, row, k, axpy(keep, load(out, row, k), q))


@lean_kernel
def add_squares(G: np.ndarray, keep: bool, X: np.ndarray, w: np.ndarray, n: int) -> None:
    """G[j, i] = keep · G[j, i] + Σₜ w[t] X[t, j] X[t, i], for i ≤ j < n. G's rows must come in eights.

    X may be any real matrix that is followed by a vector's worth of memory, and by eight entries at least.
    """
    level = w[0] == w[len(w) - 1]  # weights never fall, so then all are equal, and can wait for the end
    scale = w[0] if level else 1
    for j in range(0, n, 8):
        for i in range(0, min(j + 8, n), width(X)):
            e0 = e1 = e2 = e3 = o0 = o1 = o2 = o3 = zero = zeros(X)
            for t in range(len(w)):
                x = load(X, t, i) if level else axpy(w[t], load(X, t, i), zero)
                e, o = evens(x, x), odds(x, x)  # with pairs of rows, this halves the loads
                p, q = pair(X, t, j), pair(X, t, j + 2)
                e0, o0, e1, o1 = dot(p, e, e0), dot(p, o, o0), dot(q, e, e1), dot(q, o, o1)
                p, q = pair(X, t, j + 4), pair(X, t, j + 6)
                e2, o2, e3, o3 = dot(p, e, e2), dot(p, o, o2), dot(q, e, e3), dot(q, o, o3)
            for row, e, o in ((j, e0, o0), (j + 2, e1, o1), (j + 4, e2, o2), (j + 6, e3, o3)):
                store(G, row, i, axpy(scale, evens(e, o), load(G, row, i) if keep else zero))
                store(G, row + 1, i, axpy(scale, odds(e, o), load(G, row + 1, i) if keep else zero))


@lean_kernel
def energy(X: np.ndarray, rows: int) -> float:
    """Σ |X[t, i]|² for t < rows. The rows must fill whole fours of vectors."""
    s0 = s1 = s2 = s3 = zeros(X)
    step = width(X)
    for i in range(0, rows * X.shape[1], 4 * step):
        a, b, c, d = load(X, 0, i), load(X, 0, i + step), load(X, 0, i + 2 * step), load(X, 0, i + 3 * step)
        s0, s1, s2, s3 = dot(a, a, s0), dot(b, b, s1), dot(c, c, s2), dot(d, d, s3)
    return total(axpy(1, axpy(1, s0, s1), axpy(1, s2, s3))).real
