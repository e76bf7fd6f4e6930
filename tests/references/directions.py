"""Scenes with known directions, and what our estimates are measured against. None of it uses mainlobe."""

import json

import numpy as np
import soundfile

SOUND, LIGHT = 343.0, 299_792_458.0


def line(count, spacing):
    return np.outer(np.arange(count) * spacing, [1, 0, 0])


def ring(count, radius):
    return radius * towards(np.arange(count) * 360 / count)


def towards(azimuth, elevation=0.0):
    """Unit vectors, (..., 3)."""
    a, e = np.broadcast_arrays(np.radians(azimuth), np.radians(elevation))
    return np.stack([np.cos(a) * np.cos(e), np.sin(a) * np.cos(e), np.sin(e)], axis=-1)


def apart(a, b):
    """The angle between azimuths, in degrees."""
    return abs((np.asarray(a) - b + 180) % 360 - 180)


def misses(found, truth, tolerance=10):
    """How many true azimuths have no estimate of their own within the tolerance."""
    from scipy.optimize import linear_sum_assignment

    near = apart(np.asarray(found, float)[:, None], truth) <= tolerance
    return len(truth) - int(near[linear_sum_assignment(near, maximize=True)].sum())


def complex_noise(rng, *shape):
    return (rng.normal(size=shape) + 1j * rng.normal(size=shape)) / np.sqrt(2)


def steering(wavelengths, azimuth, elevation=0.0):
    """(sensors, sources), for positions in wavelengths."""
    return np.exp(2j * np.pi * wavelengths @ towards(np.atleast_1d(azimuth), elevation).T)


def snapshots(rng, wavelengths, azimuth, elevation=0.0, *, snr=20.0, count=1000, coherent=False):
    """Narrowband data, (count, sensors): Gaussian sources of `snr` dB each in noise of power 1."""
    a = steering(wavelengths, azimuth, elevation) * 10 ** (np.asarray(snr) / 20)
    signals = complex_noise(rng, count, a.shape[1])
    if coherent:
        signals = signals[:, :1] * np.exp(2j * np.pi * rng.random(a.shape[1]))
    return signals @ a.T + complex_noise(rng, count, len(a))


def arriving(signal, rate, positions, azimuth, elevation=0.0, speed=SOUND):
    """A real signal as a plane wave at the sensors, (time, sensors)."""
    lead = (positions - positions.mean(0)) @ towards(azimuth, elevation) / speed
    turn = np.exp(2j * np.pi * np.outer(np.fft.rfftfreq(len(signal), 1 / rate), lead))
    return np.fft.irfft(np.fft.rfft(signal)[:, None] * turn, len(signal), axis=0)


def echoing(rng, signal, rate, positions, azimuth, reverberation):
    """As `arriving`, followed by as much energy again in echoes from all sides, which thicken and fade."""
    delays = 0.003 + 0.4 * reverberation * rng.random(300) ** 1.5
    gains = rng.choice([-1, 1], 300) * 10 ** (-3 * delays / reverberation) / np.sqrt(delays)
    sides = towards(rng.uniform(0, 360, 300), np.degrees(np.arcsin(rng.uniform(-1, 1, 300))))
    lags = delays - (positions - positions.mean(0)) @ sides.T / SOUND
    spectra = np.exp(-2j * np.pi * np.fft.rfftfreq(4096, 1 / rate)[:, None, None] * lags) @ gains
    responses = np.fft.irfft(spectra / np.linalg.norm(gains), axis=0)
    echoes = np.fft.rfft(signal)[:, None] * np.fft.rfft(responses, len(signal), axis=0)
    return arriving(signal, rate, positions, azimuth) + np.fft.irfft(echoes, len(signal), axis=0)


def babble(rng, seconds, rate=16_000):
    """A stand-in for speech: syllables of a gliding pitch or of hiss, through three formants, with pauses."""
    parts, pitch = [], rng.uniform(100, 220)
    while sum(map(len, parts)) < seconds * rate:
        count = round(rng.uniform(0.08, 0.3) * rate)
        cycles = np.cumsum(pitch * np.linspace(*rng.uniform(0.85, 1.15, 2), count)) / rate
        pulses = np.diff(np.floor(cycles), prepend=0) * (rng.random() < 0.75) + 0.02 * rng.normal(size=count)
        f, formants = (
            np.fft.rfftfreq(count, 1 / rate)[:, None],
            rng.uniform([300, 900, 2300], [800, 2200, 3500]),
        )
        sound = np.fft.irfft(
            np.fft.rfft(pulses) * ([1, 0.5, 0.3] / (1 + 1j * (f - formants) / 90)).sum(1), count
        )
        parts += [sound * np.hanning(count) ** 0.7, np.zeros(round(rng.exponential(0.06) * rate))]
    voice = np.concatenate(parts)[: round(seconds * rate)]
    return voice / voice.std()


def cramer_rao(wavelengths, azimuth, elevation=None, *, snr, count):
    """The stochastic bound on each azimuth, in degrees, from the Fisher information of the whole model.

    The unknowns are the angles (with elevation, if one is given), the sources' covariance and the noise.
    """
    k, n = len(azimuth), len(wavelengths)
    angles = np.concatenate([azimuth, [] if elevation is None else elevation]).astype(float)

    def manifold(values):
        return steering(wavelengths, values[:k], 0 if elevation is None else values[k:])

    def signal(values):
        return 10 ** (snr / 10) * manifold(values) @ manifold(values).conj().T

    slopes = [(signal(angles + step) - signal(angles - step)) / 2e-4 for step in 1e-4 * np.eye(len(angles))]
    a = manifold(angles)
    for i, j in np.ndindex(k, k):
        part = np.outer(a[:, i], a[:, j].conj()) * (1 if i <= j else 1j)
        slopes.append(part + part.conj().T)
    whitened = np.linalg.solve(signal(angles) + np.eye(n), np.array([*slopes, np.eye(n)]))
    fisher = count * np.einsum("aij,bji->ab", whitened, whitened).real
    return np.sqrt(np.diag(np.linalg.inv(fisher))[:k])


def talkers(data):
    """The real recordings: (folder, samples, rate, positions, true azimuths)."""
    for name in ("square4", "triangle3", "line6"):
        folder = data / "audio" / name
        positions = np.loadtxt(folder / "array.csv", delimiter=",", skiprows=1)
        for file, truth in json.loads((folder / "truth.json").read_text()).items():
            yield name, *soundfile.read(folder / file, dtype="float32"), positions, truth["azimuth_deg"]


def pyroomacoustics_finder(method, rate, positions, sources, band=(300, 3500)):
    """samples → azimuths by one of pyroomacoustics' methods, with 32 ms frames on a 1° grid."""
    import pyroomacoustics as pra

    size = 2 ** round(np.log2(0.032 * rate))
    grid = np.radians(np.arange(360 if np.ptp(positions[:, 1]) else 181))
    finder = pra.doa.algorithms[method](positions[:, :2].T, rate, size, num_src=sources, azimuth=grid)

    def locate(samples):
        spectra = pra.transform.stft.analysis(samples, size, size // 2, win=pra.hann(size))
        finder.locate_sources(spectra.transpose(2, 1, 0), freq_range=list(band))
        return np.degrees(finder.azimuth_recon)

    return locate


def room(rng, voices, arrays, reverberation, rate=16_000):
    """Talkers in one of pyroomacoustics' shoebox rooms, 1 to 2.5 m from the arrays and over 25° apart.

    Gives each talker's sound at all the arrays' microphones, (talkers, time, microphones), and its direction.
    """
    import pyroomacoustics as pra

    size = rng.uniform([5, 4.5, 2.6], [9, 7, 3.4])
    centre = np.array([*rng.uniform(0.3, 0.7, 2) * size[:2], rng.uniform(0.8, 1.4)])
    while True:
        azimuths = rng.uniform(0, 360, len(voices))
        offsets = towards(azimuths) * rng.uniform(1, 2.5, (len(voices), 1))
        offsets[:, 2] = rng.uniform(0, 0.5, len(voices))
        folded = np.degrees(np.arccos(np.cos(np.radians(azimuths))))  # as a line along x sees them
        distinct = np.diff(np.sort(folded)).min(initial=180) > 25 and abs(folded - 90).max() < 70
        if distinct and (abs(centre + offsets - size / 2) < size / 2 - 0.4).all():
            break
    absorption, order = pra.inverse_sabine(reverberation, size)
    # Half the order leaves out the faint end of the decay, for an eighth of the work.
    box = pra.ShoeBox(size, fs=rate, materials=pra.Material(absorption), max_order=max(order // 2, 17))
    box.add_microphone_array(np.vstack([centre + points - points.mean(0) for points in arrays]).T)
    for offset, voice in zip(offsets, voices, strict=True):
        box.add_source(centre + offset, signal=voice)
    sounds = box.simulate(return_premix=True)[:, :, : len(voices[0])].transpose(0, 2, 1)
    return sounds, offsets / np.linalg.norm(offsets, axis=1, keepdims=True)


def diffuse(rng, positions, seconds, rate=16_000):
    """A room's background: pink noise from all sides alike, (time, sensors), of power 1."""
    count = round(seconds * rate)
    f = np.fft.rfftfreq(count, 1 / rate)
    gaps = np.linalg.norm(positions[:, None] - positions, axis=-1)
    mixing = np.linalg.cholesky(np.sinc(2 * f[:, None, None] * gaps / SOUND) + 1e-3 * np.eye(len(gaps)))
    spectra = (mixing @ complex_noise(rng, len(f), len(gaps), 1))[..., 0] / np.sqrt(f + 50)[:, None]
    noise = np.fft.irfft(spectra, count, axis=0)
    return noise / noise.std()


def silences(rng, positions, seconds, rate=16_000):
    """What microphones pick up when there is no source, by name."""
    turn = 2 * np.pi * np.arange(round(seconds * rate))[:, None] / rate
    hiss = 1e-3 * rng.normal(size=(len(turn), len(positions)))
    return {
        "hiss": hiss,
        "DC and hum": hiss + 0.2 + 0.3 * np.sin(50 * turn),
        "buzz": hiss + sum(0.03 / k**1.5 * np.sin(60 * k * turn + k) for k in range(1, 16, 2)),
        "room noise": hiss + 0.02 * diffuse(rng, positions, seconds, rate),
    }
