"""Subspace trackers as published, in plain NumPy. Samples are rows; a basis is (channels, rank)."""

from itertools import islice

import numpy as np


def sin_theta(A, U):
    """The sine of the largest principal angle from the span of A to the orthonormal U."""
    Q = np.linalg.qr(A)[0]
    return np.linalg.norm(Q - U @ (U.conj().T @ Q), 2)


def weighted(x, beta, window):
    """The whole blocks of x, each scaled by the square root of its weight."""
    blocks = len(x) // window
    return x[: blocks * window] * np.repeat(beta ** (np.arange(blocks)[::-1] / 2), window)[:, None]


def covariance(x, beta, window):
    X = weighted(x, beta, window)
    return X.T @ X.conj()


def exact_basis(x, rank, beta, window):
    """The leading singular vectors of the weighted data, by way of the smaller Gram matrix."""
    X = weighted(x, beta, window).T
    if X.shape[0] <= X.shape[1]:
        return np.linalg.eigh(X @ X.conj().T)[1][:, ::-1][:, :rank]
    return np.linalg.qr(X @ np.linalg.eigh(X.conj().T @ X)[1][:, ::-1][:, :rank])[0]


def threshold(S, k):
    """τ: each column's k largest entries."""
    kept = np.argpartition(np.abs(S), -k, axis=0)[-k:]
    sparse = np.zeros_like(S)
    np.put_along_axis(sparse, kept, np.take_along_axis(S, kept, axis=0), axis=0)
    return sparse


def opit(x, U, beta, window, k=None, qr=True):
    """Yield the basis after each block, from the start U."""
    S, E = np.zeros_like(U), np.eye(U.shape[1], dtype=U.dtype)
    for first in range(0, len(x) - window + 1, window):
        X = x[first : first + window].T
        S = beta * S @ E + X @ (X.conj().T @ U)
        kept = S if k is None else threshold(S, k)
        new = np.linalg.qr(kept)[0] if qr else kept / np.linalg.norm(kept, 2)
        E, U = U.conj().T @ new, new
        yield U


def givens_step(U, RE, x, beta):
    """Equations A4 to A8 of OPIT's supplement, from S E = U · RE. Returns the new U and R, E, h and ȳ."""
    r = U.shape[1]
    z = U.conj().T @ x
    y = x - U @ z
    unit = y / np.linalg.norm(y)
    T = np.vstack([beta * RE + np.outer(z, z.conj()), np.linalg.norm(y) * z.conj()])
    G = np.eye(r + 1, dtype=T.dtype)
    for j in range(r):
        for i in range(j + 1, r + 1):
            a, b = T[[j, i], j] / np.linalg.norm(T[[j, i], j])
            rotation = np.array([[a.conj(), b.conj()], [-b, a]])
            T[[j, i]], G[[j, i]] = rotation @ T[[j, i]], rotation @ G[[j, i]]
    turn = G.conj().T
    return np.column_stack([U, unit]) @ turn[:, :r], T[:r], turn[:r, :r], turn[r, :r].conj(), unit


def fapi(x, U, beta):
    """Fast approximated power iteration (Badeau, David and Richard, 2005). Yields after each sample."""
    Z = np.eye(U.shape[1], dtype=U.dtype)
    for sample in x:
        y = U.conj().T @ sample
        h = Z @ y
        g = h / (beta + np.vdot(y, h))
        outside, gg = (np.vdot(sample, sample) - np.vdot(y, y)).real, np.vdot(g, g).real
        tau = outside / (1 + outside * gg + np.sqrt(1 + outside * gg))
        eta = 1 - tau * gg
        y = eta * y + tau * g
        h = Z.conj().T @ y
        epsilon = tau / eta * (Z @ g - np.vdot(h, g) * g)
        Z = (Z - np.outer(g, h.conj()) + np.outer(epsilon, g.conj())) / beta
        U = U + np.outer(eta * sample - U @ y, g.conj())
        yield U


def opast(x, U, beta):
    """Orthonormal PAST (Abed-Meraim, Chkeif and Hua, 2000). Yields after each sample."""
    Z = np.eye(U.shape[1], dtype=U.dtype)
    for sample in x:
        y = U.conj().T @ sample
        q = Z @ y / beta
        gamma = 1 / (1 + np.vdot(y, q).real)
        p = gamma * (sample - U @ y)
        Z = Z / beta - gamma * np.outer(q, q.conj())
        Z = (Z + Z.conj().T) / 2
        qq = np.vdot(q, q).real
        tau = (1 / np.sqrt(1 + np.vdot(p, p).real * qq) - 1) / qq
        U = U + np.outer(tau * U @ q + (1 + tau * qq) * p, q.conj())
        yield U


def gaussian(rng, shape, dtype=float):
    """Unit power, real or complex."""
    if np.dtype(dtype).kind != "c":
        return rng.standard_normal(shape).astype(dtype)
    return ((rng.standard_normal(shape) + 1j * rng.standard_normal(shape)) / np.sqrt(2)).astype(dtype)


def mixing(rng, n, r, share=1.0, shared=False, dtype=float):
    """A, (n, r): each column has this share of Gaussian entries, in rows of its own or in `shared` ones."""
    A, count = np.zeros((n, r), dtype), round(share * n)
    rows = rng.choice(n, count, replace=False)
    for column in A.T:
        column[rows if shared else rng.choice(n, count, replace=False)] = gaussian(rng, count, dtype)
    return A


def observe(rng, A, samples, noise):
    """The paper's model, x = A w + noise, with `noise` as the standard deviation."""
    n, r = A.shape
    return gaussian(rng, (samples, r), A.dtype) @ A.T + noise * gaussian(rng, (samples, n), A.dtype)


def following_errors(tracker, seed, motion, n, r, share, noise, beta=0.98, samples=1000, every=20):
    """Mean sin θ of `tracker(r, beta)`, OPIT, FAPI and OPAST in the second half, which follows any jump."""
    rng = np.random.default_rng(seed)
    A, B = (mixing(rng, n, r, share) for _ in range(2))
    t = np.arange(samples)
    angles = 1e-3 * t if motion == "turns" else np.pi / 2 * (t >= samples // 2)
    truths = [np.cos(angle) * A + np.sin(angle) * B for angle in angles]
    x = np.vstack([observe(rng, truth, 1, noise) for truth in truths])
    start, node = np.linalg.qr(rng.standard_normal((n, r)))[0], tracker(r, beta)
    peers = opit(x, start, beta, 1), fapi(x, start, beta), opast(x, start, beta)
    ours = (node.update(part).basis for part in np.split(x, samples // every))
    for bases in ours, *(islice(peer, every - 1, None, every) for peer in peers):
        errors = [sin_theta(*pair) for pair in zip(truths[every - 1 :: every], bases, strict=True)]
        yield np.mean(errors[len(errors) // 2 :])
