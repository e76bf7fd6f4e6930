"""The paper and its supplement."""

from collections import deque

import numpy as np
import pytest
from references import subspace as reference
from references.subspace import sin_theta

from mainlobe.nodes import Covariance, Opit, published_sparsity, published_window, samples_needed
from mainlobe.pipeline import InputError, Message


def scene(n=40, r=3, samples=240, noise=0.3, share=1.0, dtype=float, seed=0):
    rng = np.random.default_rng(seed)
    A = reference.mixing(rng, n, r, share, dtype=dtype)
    return A, reference.observe(rng, A, samples, noise)


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize(("k", "qr"), [(None, True), (12, True), (None, False), (12, False)])
@pytest.mark.parametrize("window", [3, 8])
def test_each_form_follows_the_published_recursion(dtype, k, qr, window):
    _, x = scene(share=0.25, samples=240 if qr else 6 * window, dtype=dtype)
    node = Opit(3, 0.95, window, k, qr=qr).update(x[:0])
    start = node._tracker._U[0, :3, :40].T.copy()
    (expected,) = deque(reference.opit(x, start, 0.95, window, k, qr), maxlen=1)
    assert sin_theta(expected, node.update(x).basis) < (1e-7 if qr else 1e-4)


@pytest.mark.parametrize("dtype", [float, complex])
def test_a4_to_a10_equal_the_qr_step_and_so_does_the_kernel(dtype):
    _, x = scene(dtype=dtype)
    node = Opit(3, 0.9, sparsity=None).update(x[:50])
    U, RE = node._tracker._U[0, :3, :40].T.copy(), node._tracker._H[0, :3, :3].copy()
    for sample in x[50:]:
        S = 0.9 * U @ RE + np.outer(sample, sample.conj() @ U)
        new, R, E, h, unit = reference.givens_step(U, RE, sample, 0.9)
        np.testing.assert_allclose(new @ R, S, atol=1e-9)  # A4 to A7
        np.testing.assert_allclose(np.abs(new.conj().T @ np.linalg.qr(S)[0]), np.eye(3), atol=1e-9)
        np.testing.assert_allclose(E, U.conj().T @ new, atol=1e-9)  # A8
        np.testing.assert_allclose(new, U @ E + np.outer(unit, h.conj()), atol=1e-9)  # A10
        U, RE = new, R @ E
        assert sin_theta(U, node.update(sample[None]).basis) < 1e-9


@pytest.mark.parametrize("seed", range(10))
def test_lemma_1_bounds_a_power_step(seed):
    rng, noise = np.random.default_rng(seed), 0.1 * (1 + seed % 4)
    A = np.linalg.qr(rng.normal(size=(20, 3)))[0]
    R = Covariance(1.0).update(reference.observe(rng, A, 3000, noise)).matrix / 3000
    U = np.linalg.qr(A + 0.05 * rng.normal(size=A.shape))[0]
    d, off = sin_theta(A, U), np.linalg.norm(R - A @ A.T - noise**2 * np.eye(20), 2)
    outside, inside = noise**2 * d + off, (1 + noise**2) * np.sqrt(1 - d * d) - off
    assert sin_theta(A, np.linalg.qr(R @ U)[0]) <= outside / np.hypot(inside, outside) < 0.6  # B5


@pytest.mark.parametrize("sparsity", [None, "auto"])
@pytest.mark.parametrize("window", [1, 8])
def test_without_forgetting_the_error_falls_as_the_root_of_the_samples(window, sparsity):
    A, x = scene(n=100, samples=25_600)
    counts = [400, 1600, 6400, 25_600]
    errors = [sin_theta(A, Opit(3, 1.0, window, sparsity).update(x[:count]).basis) for count in counts]
    assert np.polyfit(np.log(counts), np.log(errors), 1)[0] == pytest.approx(-0.5, abs=0.06)


def test_the_bound_is_equation_e1_and_is_enough():
    assert samples_needed(100, 4, 0.1, 0.5, rho=2) == np.ceil(np.log(40) * 16 / 0.04 * (2 + 1.25 * 10) ** 2)
    rng = np.random.default_rng(0)
    A = np.linalg.qr(rng.normal(size=(30, 2)))[0]
    x = reference.observe(rng, A, samples_needed(30, 2, 0.1, 0.3), 0.3)
    assert 0.005 < sin_theta(A, Opit(2, 1.0).update(x).basis) < 0.1
    with pytest.raises(InputError, match="error"):
        samples_needed(30, 2, 0, 0.3)


def test_the_authors_rules():
    assert published_sparsity(2000, 10, share=0.1) == 200
    assert (published_sparsity(2000, 10), published_sparsity(50, 10)) == (760, 50)
    assert (published_window(999), published_window(10_000)) == (1, 18)


def test_a_covariance_gives_its_eigenvectors_or_with_k_their_largest_entries():
    A, x = scene(r=1, share=0.2)
    R = reference.covariance(x, 1, 1) / len(x)
    (report,) = Opit(1, sparsity=None).run(Covariance(1.0, interval=1e9).run([Message.of_samples(x)]))
    assert sin_theta(np.linalg.eigh(R)[1][:, -1:], report["basis"][0]) < 1e-9
    node = Opit(1, sparsity=8).fit(R, len(x))
    assert node.support.sum() == 8
    assert sin_theta(reference.threshold(R @ node.basis, 8), node.basis) < 1e-5
    assert sin_theta(A, Opit(1).fit(R, len(x)).basis) < 0.7 * sin_theta(A, report["basis"][0])
