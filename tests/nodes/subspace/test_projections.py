"""Projections and Beamspace: samples in, samples out."""

import numpy as np
import pytest
from references import subspace as reference
from references.subspace import sin_theta

from mainlobe.nodes import Beamspace, Lines, Opit, Projections, Window
from mainlobe.pipeline import InputError, Message


def through(node, x, rate=1.0, **facts):
    return np.concatenate([m["data"] for m in node.run([Message.of_samples(x, rate, **facts)])])


def tone(rng, noise):
    """At 123.4 Hz, on 64 channels at 1 kHz."""
    x = np.exp(2j * np.pi * (0.1234 * np.arange(2048)[:, None] + rng.random(64)))
    return x + noise * reference.gaussian(rng, x.shape, complex)


def test_a_tone_comes_out_with_the_arrays_gain_and_no_jump_in_phase():
    rng = np.random.default_rng(0)
    x = tone(rng, 1.0)
    x[rng.random(x.shape) < 0.1] = np.nan
    z = through(Projections(), x, 1000)[:, 0] * np.exp(-2j * np.pi * 0.1234 * np.arange(2048))
    assert abs(z.mean()) == pytest.approx(8, rel=0.02)
    assert z.std() < 1.2


def test_lines_can_follow():
    samples = Projections().run([Message.of_samples(tone(np.random.default_rng(0), 2.0)[:128], 1000)])
    (found,) = Lines().run(Window(128).run(samples))
    assert found["frequency"][0] == pytest.approx(123.4, abs=0.3)


def test_gaps_stay_gaps():
    whole = Message.of_samples(tone(np.random.default_rng(0), 0.1), 1000)
    out = Projections().run([whole.cut(0, 130), whole.cut(170, 300)])
    assert [(m.start, m.stop) for m in out] == [(0, 100), (100, 130), (170, 200), (200, 300)]


def test_a_plane_wave_fills_one_beam_of_a_grid():
    rows, columns = np.indices((4, 8)).reshape(2, -1)
    wave = np.exp(2j * np.pi * (rows / 4 + 3 * columns / 8))
    beams = through(Beamspace((4, 8)), wave[None], positions=np.column_stack([columns, rows, 0 * rows]))
    np.testing.assert_allclose(beams[0], np.sqrt(32) * np.eye(32)[8 + 3], atol=1e-12)


def test_beams_let_the_tracker_beat_an_svd_on_plane_waves():
    rng, beamspace = np.random.default_rng(0), Beamspace()
    A = np.exp(2j * np.pi * np.outer(np.arange(512), [0.1013, 0.27, -0.331]))
    x = reference.observe(rng, A, 300, 3)
    basis = beamspace.to_sensors(Opit(3).update(through(beamspace, x)).basis)
    assert sin_theta(A, basis) < 0.6 * sin_theta(A, reference.exact_basis(x, 3, 0.99, 1))


@pytest.mark.parametrize(("shape", "cause"), [((2, 3), "do not fill"), (None, "evenly spaced")])
def test_beams_refuse_other_arrays(shape, cause):
    with pytest.raises(InputError, match=cause):
        through(Beamspace(shape), np.ones((5, 4)), positions=[(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)])
