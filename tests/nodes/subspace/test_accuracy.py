"""sin θ at default settings, beside an exact SVD of the same weighted data and beside other trackers."""

import numpy as np
import pytest
from references import subspace as reference
from references.subspace import sin_theta

from mainlobe.nodes import Opit


def ratio(A, x, beta=0.99, window=1):
    r = A.shape[1]
    return sin_theta(A, Opit(r, beta, window).update(x).basis) / sin_theta(
        A, reference.exact_basis(x, r, beta, window)
    )


def ratios(n, r, share, noise, shared=False, dtype=float, draws=3, **memory):
    for rng in map(np.random.default_rng, range(draws)):
        A = reference.mixing(rng, n, r, share, shared, dtype)
        yield ratio(A, reference.observe(rng, A, 400, noise), **memory)


@pytest.mark.parametrize("noise", [0.001, 0.1, 1])
@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize(("n", "r", "share"), [(100, 2, 0.1), (500, 10, 0.1), (1000, 3, 0.02)])
def test_sparse_subspaces_have_half_the_svds_error(n, r, share, shared, noise):
    assert np.mean(list(ratios(n, r, share, noise, shared))) < 0.5


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_no_draw_at_low_noise_misses_the_sparse_basis(dtype):
    assert max(ratios(100, 10, 0.1, 0.001, dtype=dtype, draws=16)) < 0.55


def test_a_long_memory_does_not_keep_a_bad_start():
    assert max(ratios(500, 10, 0.03, 1, beta=1.0, window=8)) < 0.5


def test_correlated_sources_of_unequal_power_and_unequal_noise():
    rng = np.random.default_rng(0)
    A = reference.mixing(rng, 600, 5, 0.05)
    x = reference.observe(rng, A @ (rng.normal(size=(5, 5)) * np.geomspace(1, 10, 5)), 400, 0)
    assert ratio(A, x + 0.02 * rng.normal(size=x.shape) * rng.uniform(0.3, 3, 600)) < 0.5


@pytest.mark.parametrize("noise", [0.001, 1])
@pytest.mark.parametrize(("beta", "window"), [(0.99, 1), (1.0, 8)])
@pytest.mark.parametrize(("n", "r"), [(8, 2), (16, 3), (64, 4), (500, 5)])
def test_dense_subspaces_are_as_good_as_by_svd(n, r, beta, window, noise):
    assert max(ratios(n, r, 1.0, noise, beta=beta, window=window)) < 1.05


@pytest.mark.parametrize("n", [16, 32, 128])
@pytest.mark.parametrize("spacing", [0.5, 1, 3])
def test_plane_waves_come_to_no_harm(n, spacing):
    rng = np.random.default_rng(n)
    for r, noise in (1, 0.5), (3, 0.01), (5, 0.02), (8, 0.001):
        A = np.exp(2j * np.pi * np.outer(np.arange(n), 0.1 + spacing * np.arange(r) / n))
        x = reference.observe(rng, A, 400, noise)
        assert ratio(A, x) < 1.05
        assert Opit(r).fit(x.T @ x.conj() / 400, 400).support.all()


@pytest.mark.parametrize("noise", [0.01, 0.5])
@pytest.mark.parametrize("share", [0.1, 1.0])
@pytest.mark.parametrize("motion", ["turns", "jumps"])
def test_moving_subspaces_are_followed_as_well_as_by_opit_fapi_or_opast(motion, share, noise):
    ours, *others = reference.following_errors(Opit, 0, motion, 100, 4, share, noise)
    assert ours <= 1.005 * min(others)


@pytest.mark.parametrize("shared", [False, True])
def test_the_support_is_found(shared):
    rng = np.random.default_rng(0)
    A = reference.mixing(rng, 800, 4, 0.05, shared)
    node = Opit(4).update(reference.observe(rng, A, 400, 0.01))
    assert np.count_nonzero(node.support != A.any(axis=1)) <= 2
    if not shared:
        found = node.components[:, np.abs(A.T @ node.components).argmax(axis=1)]
        assert np.count_nonzero((found != 0) != (A != 0)) <= 3


@pytest.mark.parametrize("noise", [0.001, 0.3])
@pytest.mark.parametrize("rank", [6, "auto"])
def test_spare_columns_spoil_neither_the_basis_nor_the_support(rank, noise):
    rng = np.random.default_rng(0)
    A = reference.mixing(rng, 400, 3, 0.05)
    x = reference.observe(rng, A, 400, noise)
    node = Opit(rank).update(x)
    assert sin_theta(A, node.basis) < 0.5 * sin_theta(A, reference.exact_basis(x, 3, 0.99, 1))
    assert np.count_nonzero(node.support != A.any(axis=1)) <= 6
