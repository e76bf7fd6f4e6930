"""What users read from the tracker, and what real data does to it."""

import numpy as np
import pytest
from references import subspace as reference
from references.subspace import sin_theta

from mainlobe.nodes import Covariance, Opit
from mainlobe.pipeline import InputError, Message, Stream


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def reports(x, *chain, rate=1.0):
    messages = [Message.of_samples(x, rate)]
    for node in chain:
        messages = list(node.run(messages))
    return {name: np.concatenate([m[name] for m in messages]) for name in messages[0].arrays}


def direct(rank, interval):
    return [Opit(rank, 0.99, interval=interval)]


def by_covariance(rank, interval):
    return [Covariance(0.99, interval=interval), Opit(rank)]


either_way = pytest.mark.parametrize("chain", [direct, by_covariance])


def off_orthonormal(U):
    return np.linalg.norm(U.conj().T @ U - np.eye(U.shape[1]), 2)


@either_way
def test_eigenvalues_noise_and_power_are_those_of_the_covariance(rng, chain):
    x = reference.observe(rng, reference.mixing(rng, 12, 2, dtype=complex), 1000, 0.2)
    R, found = reference.covariance(x, 0.99, 1) / 100, reports(x, *chain(2, 1000))
    values = np.linalg.eigvalsh(R)[::-1]
    np.testing.assert_allclose(found["eigenvalues"][0], values[:2], rtol=0.001)
    np.testing.assert_allclose(found["noise"][0], values[2:].mean(), rtol=0.01)
    np.testing.assert_allclose(found["power"][0], R.diagonal().real, rtol=0.001)


@pytest.mark.parametrize(("n", "rank"), [(3, 1), (4, 1), (16, 1), (40, 1), (6, 2)])
@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_each_bin_gives_its_leading_eigenvectors(rng, n, rank, dtype):
    X = reference.gaussian(rng, (2, 21, n, 3), dtype) * np.geomspace(1e-9, 1e9, 21, dtype="f4")[:, None, None]
    R, ones = X @ X.conj().mT, np.ones((2, 21))
    R[0, 5] = 0
    message = Message.of_samples(X[:, 0, :, 0]).derive(
        "covariance", sample=[1, 2], matrix=R, weight=ones, snapshots=3 * ones
    )
    (found,) = Opit(rank)(message)
    values, U = np.linalg.eigvalsh(R)[..., ::-1][..., :rank], found["basis"]
    np.testing.assert_allclose(found["eigenvalues"], values, rtol=1e-3)
    np.testing.assert_allclose(np.linalg.norm(U, axis=-2), 1, rtol=1e-5)
    assert (np.abs(R @ U - U * values[..., None, :]) <= 1e-3 * values[..., None, :1]).all()


@either_way
@pytest.mark.parametrize(("n", "share", "noise"), [(8, 1, 0.3), (200, 0.1, 0.3), (30, 1, 0.01)])
def test_the_rank_follows_sources_down_to_none(rng, chain, n, share, noise):
    A, counts = reference.mixing(rng, n, 4, share), [0, 1, 4, 2, 0]
    x = np.vstack([reference.observe(rng, A[:, :count], 2000, noise) for count in counts])
    ranks = reports(x, *chain("auto", 100))["rank"].reshape(5, 20)
    assert (counts == ranks[:, -4:].T).all()
    assert ranks[1:3, 0].tolist() == [1, 4]


@pytest.mark.parametrize(("n", "window"), [(2, 1), (8, 1), (64, 8), (1000, 4)])
def test_noise_alone_has_no_rank_and_no_change(rng, n, window):
    found = reports(rng.normal(size=(4000, n)), Opit("auto", 0.98, window, interval=40))
    assert np.mean(found["rank"] > 0) <= 0.02
    assert np.mean(found["change"] > 0.2) <= 0.02


@either_way
@pytest.mark.parametrize("noise", [0.001, 0.5])
def test_change_marks_a_jump_and_nothing_else(rng, chain, noise):
    A, B = (reference.mixing(rng, 30, 2) for _ in range(2))
    x = np.vstack([reference.observe(rng, M, 1000, noise) for M in (A, 3 * A, B)])
    change = reports(x, *chain(2, 50))["change"]
    assert change[40] > 0.3
    assert max(change[:40].max(), change[-5:].max()) < 0.05


def test_rank_and_sparsity_can_change_in_a_run(rng):
    A = reference.mixing(rng, 50, 3, 0.2) * [9, 3, 1]
    node = Opit(1, interval=300)
    for step, (name, value) in enumerate(
        [("rank", 3), ("rank", "auto"), ("rank", 3), ("sparsity", 40), ("sparsity", None)]
    ):
        node(Message.of_samples(reference.observe(rng, A, 300, 0.05), start=600 * step))
        node.change(name, value)
        (report,) = node(Message.of_samples(reference.observe(rng, A, 300, 0.05), start=600 * step + 300))
        assert report["basis"].shape[1:] == report.stream.fields["basis"].shape
        assert sin_theta(A, node.basis) < 0.03
    with pytest.raises(InputError, match="51 channels"):
        node.change("rank", 51)
    assert node.rank == 3


def test_memory_in_seconds_is_a_beta(rng):
    x = rng.normal(size=(400, 5))
    by_time, by_beta = (
        Opit(2, window=4, memory=0.5).update(x, rate=200),
        Opit(2, np.exp(-4 / 100), 4).update(x),
    )
    np.testing.assert_allclose(by_time.basis, by_beta.basis)


def test_centring_hides_an_offset(rng):
    A = reference.mixing(rng, 20, 2)
    x = reference.observe(rng, A, 600, 0.05)
    node = Opit(2, centre=True).update(x + 100 * rng.normal(size=20))
    assert sin_theta(A, node.basis) < 0.01
    assert np.abs(node.project(node.mean[None])).max() < 1e-9


@pytest.mark.parametrize("beta", [0.99, 1.0])
@pytest.mark.parametrize("dtype", [float, complex])
def test_missing_entries_leave_what_they_still_hold(rng, beta, dtype):
    A = reference.mixing(rng, 40, 3, dtype=dtype)
    x = reference.observe(rng, A, 2000, 0.02)
    holed = np.where(rng.random(x.shape) < 0.3, np.nan, x)
    whole, node = Opit(3, beta).update(x), Opit(3, beta).update(holed)
    assert sin_theta(A, node.basis) < 2 * sin_theta(A, whole.basis)
    assert node.noise == pytest.approx(0.02**2, rel=0.3)
    assert np.abs(node.project(holed) - node.project(x)).max() < 0.2


def test_a_dead_channel_is_left_out_and_taken_back(rng):
    A = reference.mixing(rng, 10, 2)
    x = reference.observe(rng, A, 3000, 0.01)
    x[:1500, 4] = np.nan
    node = Opit(2).update(x[:1500])
    assert node.support.tolist() == [k != 4 for k in range(10)]
    assert sin_theta(A * node.support[:, None], node.basis) < 0.002
    assert sin_theta(A, node.update(x[1500:]).basis) < 0.002


@pytest.mark.parametrize("sparsity", ["auto", None, 40])
@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_scale_changes_no_basis(rng, sparsity, dtype, scale):
    x = reference.observe(
        rng, reference.mixing(rng, 100, 3, 0.1, dtype=dtype) * np.float32([3, 2, 1]), 400, 0.1
    )
    usual, scaled = (Opit(3, 0.95, 4, sparsity).update(data).basis for data in (x, scale * x))
    np.testing.assert_allclose(scaled, usual, atol=1e-4)


@pytest.mark.parametrize("sparsity", ["auto", None, 29])
@pytest.mark.parametrize("window", [1, 8])
@pytest.mark.parametrize("odd", ["silence", "constant", "one source", "one channel", "burst"])
def test_tracking_resumes_after(rng, odd, window, sparsity):
    A = reference.mixing(rng, 30, 3, 0.9, shared=True)
    x = reference.observe(rng, A, 800 * window, 0.01)
    long = 8000 * window  # for which β leaves less than the smallest double
    stretch = {
        "silence": np.zeros((long, 30)),
        "constant": np.ones((long, 30)),
        "one source": rng.normal(size=(long, 1)) * A[:, 0],
        "one channel": rng.normal(size=(long, 1)) * np.eye(30)[0],
        "burst": 1e9 * rng.normal(size=(window, 30)),
    }[odd]
    node = Opit(3, 0.9, window, sparsity)
    for _ in range(2):  # at the start, and in a run
        assert off_orthonormal(node.update(stretch).basis) < 1e-9
        assert np.isfinite([node.noise, *node.eigenvalues]).all()
        assert sin_theta(A, node.update(x).basis) < 0.01


@pytest.mark.parametrize("sparsity", ["auto", None])
def test_the_basis_stays_orthonormal(rng, sparsity):
    x, node = (
        reference.observe(rng, reference.mixing(rng, 8, 2, dtype=np.complex64), 10**5, 0.1),
        Opit(2, sparsity=sparsity),
    )
    for _ in range(10):
        node.update(x)
    assert off_orthonormal(node.basis) < 1e-6


@pytest.mark.parametrize("n", [1, 2, 5])
def test_a_rank_may_fill_the_channels(rng, n):
    x = rng.normal(size=(300, n))
    np.testing.assert_allclose(Opit(n, 1.0).update(x).eigenvalues, np.linalg.eigvalsh(x.T @ x / 300)[::-1])


def test_large_arrays_give_the_same_bits_however_they_are_cut(rng):
    x = reference.observe(rng, reference.mixing(rng, 300, 3, 0.05), 500, 1)
    node = Opit(3, window=2)
    for part in np.array_split(x, 23):
        assert node.update(part).basis.shape == (300, 3)
    np.testing.assert_array_equal(node.basis, Opit(3, window=2).update(x).basis)


@pytest.mark.parametrize(
    ("use", "cause"),
    [
        (lambda: Opit(0), "rank"),
        (lambda: Opit(sparsity="dense"), "sparsity"),
        (lambda: Opit(5).update(np.ones((9, 4))), "at least 5 channels"),
        (lambda: Opit().basis, "no data"),
        (lambda: Opit().fit(np.ones((3, 4))), "square"),
        (lambda: Opit(centre=True).fit(np.eye(3)), "Covariance node"),
        (lambda: Opit().update(np.ones((9, 4))).project(np.ones((2, 3))), "shape"),
        (lambda: Opit(1000).connect(Stream.of_samples(1, 10**6, "f4")), "limit"),
    ],
)
def test_misuse_is_named(use, cause):
    with pytest.raises(InputError, match=cause):
        use()
