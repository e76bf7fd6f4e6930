"""`mainlobe locate`, less its start-up, beside pyroomacoustics and a NumPy script."""

import contextlib
import io
import json
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from references import directions as ref
from timing import Comparison, best_times

from mainlobe.app.main import main


def locate(*words):
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()):
        main(["locate", *map(str, words), "--json"])
    return out.getvalue()


def compare(case, words, seconds, truth, name, peer, target):
    """Start-up is the same command on the first 0.1 s. Both sides read the file and report every 0.1 s."""
    whole, start, peers = best_times(
        lambda: locate(*words), lambda: locate(*words, "--seconds", 0.1), peer, budget=8
    )
    ours = [[s["azimuth"] for s in json.loads(line)["sources"]] for line in locate(*words).splitlines()]
    missed = [np.mean([ref.misses(found, truth) for found in side]) / len(truth) for side in (ours, peer())]
    each = (whole - start) / (seconds - 0.1)
    note = f"a second of signal, {1 / each:.0f}× real time; missed {missed[0]:.0%}, the peer {missed[1]:.0%}"
    return Comparison(case, name, each, peers / seconds, target, note)


def microphones(folder, seconds=30, rate=16_000):
    rng, points = np.random.default_rng(0), ref.ring(4, 0.032)
    sounds, towards = ref.room(rng, [ref.babble(rng, seconds, rate) for _ in range(2)], [points], 0.4)
    x, path = sounds.sum(0), folder / "talk.wav"
    soundfile.write(path, 0.05 * (x / x.std() + 0.05 * rng.normal(size=x.shape)), rate)
    finder = ref.pyroomacoustics_finder("NormMUSIC", rate, points, 2)

    def peer():
        return [finder(block) for block in soundfile.blocks(path, rate // 10, dtype="float32")]

    words, truth = [path, "--array", "circle:4:0.032"], np.degrees(np.arctan2(towards[:, 1], towards[:, 0]))
    return compare("4 microphones, 2 talkers", words, seconds, truth, "NormMUSIC", peer, 10)


def kraken(folder, seconds=4, rate=2_400_000, carrier=433e6):
    rng, points, path = np.random.default_rng(0), ref.ring(5, 0.25) * carrier / ref.LIGHT, folder / "iq.cf32"
    with path.open("wb") as file:
        for _ in range(10 * seconds):
            ref.snapshots(rng, points, [40, 200], snr=5, count=rate // 10).astype(np.complex64).tofile(file)
    grid = ref.steering(points, np.arange(360))

    def peer():
        found = []
        with path.open("rb") as file:
            while len(x := np.fromfile(file, np.complex64, 5 * rate // 10).reshape(-1, 5)):
                noise = np.linalg.eigh(x.T @ x.conj())[1][:, :3]
                power = 1 / (abs(noise.conj().T @ grid) ** 2).sum(0)
                peaks = np.flatnonzero((power > np.roll(power, 1)) & (power > np.roll(power, -1)))
                found.append(peaks[np.argsort(-power[peaks])[:2]])
        return found

    words = [path, "--array", "circle:5:0.25", "--interleaved", 5, "--rate", rate, "--carrier", carrier]
    return compare("5 antennas at 2.4 MS/s", words, seconds, [40, 200], "NumPy MUSIC", peer, 2)


def comparisons():
    with tempfile.TemporaryDirectory() as folder:
        yield microphones(Path(folder))
        yield kraken(Path(folder))
