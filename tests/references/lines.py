"""Scenes, bounds and plain versions of other methods, for the tests and benchmarks of spectral lines."""

import numpy as np


def random_lines(rng, shape, count, damped=False):
    """A sum of `count` unit lines with no minimum separation, and their frequencies (count, dimensions)."""
    frequency = rng.uniform(-0.5, 0.5, (count, len(shape)))
    damping = rng.uniform(0, 2 * damped, frequency.shape) / shape
    t = np.indices(shape).reshape(len(shape), -1).T
    x = np.exp(t @ (2j * np.pi * frequency - damping).T) @ np.exp(2j * np.pi * rng.random(count))
    return x.reshape(shape), frequency


def keep(rng, x, count):
    """`x` with all but `count` random samples set to NaN."""
    return np.where(rng.permutation(x.size).reshape(x.shape) < count, x, np.nan)


def hankel_index(shape):
    """The flat index of the sample at each entry of the multi-fold Hankel matrix."""
    pencil = [(n + 1) // 2 for n in shape]
    rows = np.array(list(np.ndindex(*pencil)))
    columns = np.array(list(np.ndindex(*(np.subtract(shape, pencil) + 1))))
    return np.ravel_multi_index(tuple(np.moveaxis(rows[:, None] + columns, -1, 0)), shape)


def nuclear_norm(x):
    return np.linalg.norm(x.ravel()[hankel_index(x.shape)], "nuc")


def cvxpy_emac(x, noise=0.0, **options):
    """The convex program by CVXPY and SCS. Returns the completion."""
    import cvxpy as cp

    index, seen = hankel_index(x.shape), np.flatnonzero(np.isfinite(x))
    z = cp.Variable(x.size, complex=np.iscomplexobj(x))
    misfit = z[seen] - x.ravel()[seen]
    objective = cp.normNuc(cp.reshape(z[index.ravel()], index.shape, order="C"))
    cp.Problem(cp.Minimize(objective), [cp.norm(misfit) <= noise if noise else misfit == 0]).solve(
        "SCS", **options
    )
    return z.value.reshape(x.shape)
