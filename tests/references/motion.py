"""Moving sources, and whether a tracker kept them apart. None of it uses mainlobe."""

import numpy as np

from .directions import LIGHT, SOUND, apart, babble, complex_noise, line, ring, towards

CARRIER = 1e9
ARRAYS = {
    "radio line": line(8, LIGHT / CARRIER / 2),
    "radio ring": ring(5, 0.4 * LIGHT / CARRIER),
    "4 microphones": ring(4, 0.032),
    "8 microphones": ring(8, 0.1),
}


def scene(rng, array, courses, seconds, snr=20.0, powers=(0, 0), talking=False):
    """(samples, rate, carrier). Each course maps seconds to an azimuth, which is NaN while it is silent."""
    positions, radio = ARRAYS[array], "radio" in array
    rate = 10_000 if radio else 16_000
    t = np.arange(round(seconds * rate)) / rate
    shape = len(t), len(positions)
    x = (complex_noise(rng, *shape) if radio else rng.normal(size=shape)) * 10 ** (-snr / 20)
    for course, power in zip(courses, powers, strict=False):
        azimuth = np.broadcast_to(course(t), t.shape)
        lead = (
            towards(np.nan_to_num(azimuth)) @ (positions - positions.mean(0)).T / (LIGHT if radio else SOUND)
        )
        if radio:
            wave = complex_noise(rng, len(t), 1) * np.exp(2j * np.pi * CARRIER * lead)
        else:  # noise at 16 times the rate, read at each microphone's own times
            sound = babble(rng, seconds + 1)[: len(t)] if talking else rng.normal(size=len(t))
            fine = 16 * np.fft.irfft(np.fft.rfft(sound), 16 * len(t))
            wave = np.interp(16 * rate * (t[:, None] + lead), np.arange(len(fine)), fine)
        x += 10 ** (power / 20) * wave * np.isfinite(azimuth)[:, None]
    return (0.05 * x).astype(np.complex64 if radio else np.float32), rate, CARRIER if radio else None


def crossing(rng):
    """Two courses that start 50° to 90° apart, cross at 10 to 40°/s between them, and their duration."""
    middle, gap, closing = rng.uniform(80, 100), rng.uniform(50, 90), rng.uniform(10, 40)
    share, seconds = rng.uniform(0.25, 0.75), 2 * gap / closing
    speeds = closing * share, -closing * (1 - share)
    return [lambda t, v=v: middle + v * (t - seconds / 2) for v in speeds], seconds


def kept(reports, courses, seconds):
    """Whether each source has its own id, the same in the first and the last fifth.

    A report is (t, ids, azimuths).
    """

    def usual(course, start, stop):
        ids = [
            int(ids[apart(azimuths, course(t)).argmin()])
            for t, ids, azimuths in reports
            if start <= t <= stop and len(ids) and apart(azimuths, course(t)).min() < 15
        ]
        return max(set(ids), key=ids.count, default=None)

    before, after = ([usual(c, a * seconds, b * seconds) for c in courses] for a, b in [(0, 0.2), (0.8, 1)])
    return before == after and len(set(before) - {None}) == 2
