"""Seeded draws of awkward data and settings: every report must be finite and orthonormal."""

import numpy as np
import pytest
from references import subspace as reference

from mainlobe.nodes import Covariance, Opit
from mainlobe.pipeline import Message


def odd_data(rng, n, dtype):
    A = reference.mixing(
        rng, n, min(n, rng.integers(1, 6)), rng.choice([0.05, 0.3, 1]), rng.random() < 0.3, dtype
    )
    A = np.sign(A) if rng.random() < 0.3 else A * 10.0 ** rng.uniform(-rng.choice([0, 5]), 0, A.shape[1])
    x = reference.observe(rng, A, 400, rng.choice([0, 1e-9, 1e-3, 1]))
    for fault in rng.choice(9, rng.integers(3)):
        rows, channels = slice(*np.sort(rng.integers(0, 400, 2))), rng.random(n) < rng.random()
        if fault < 3:
            x[rows, channels] = (0, np.nan, np.inf)[fault]
        elif fault == 3:
            x[rng.random(x.shape) < rng.random()] = np.nan
        elif fault == 4:
            x[:, channels] = x[:, :1]
        elif fault == 5:
            x[rng.integers(400), rng.integers(n)] = 1e8
        elif fault == 6:
            x[:, channels] += 1e4
        else:
            x[:, channels] = 0 if fault == 7 else np.nan
    return x.astype(dtype) * np.float32(10.0 ** rng.uniform(-10, 6))


@pytest.mark.parametrize("seed", [*range(100), 238, 278])
def test_reports_are_finite_and_orthonormal(seed):
    rng = np.random.default_rng(seed)
    n, dtype = int(rng.choice([1, 2, 5, 24, 50, 120, 600])), (np.float64, np.complex64)[seed % 2]
    with np.errstate(invalid="ignore"):
        x = odd_data(rng, n, dtype)
    rank = "auto" if rng.random() < 0.3 else min(n, rng.integers(1, 9))
    sparsity = ("auto", "auto", "auto", None, 10 if dtype is np.float64 else None)[rng.integers(5)]
    fading = {
        "beta": rng.choice([0, 0.5, 0.99, 1]),
        "window": rng.choice([1, 8]),
        "interval": 96,
        "centre": rng.random() < 0.2,
    }
    messages = [Message.of_samples(x)]
    if n < 200 and rng.random() < 0.3:
        messages, fading = Covariance(**fading).run(messages), {}
    for report in Opit(rank, sparsity=sparsity, **fading).run(messages):
        assert all(np.isfinite(array).all() for array in report.arrays.values())
        assert ((report["change"] >= 0) & (report["change"] <= 1)).all()
        for basis, r in zip(report["basis"], report["rank"], strict=True):
            np.testing.assert_allclose(basis[:, :r].conj().T @ basis[:, :r], np.eye(r), atol=1e-4)
