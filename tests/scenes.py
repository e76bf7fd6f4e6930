"""Signals whose answer is known, made without the product."""

import socket
import sys

import numpy as np

COMMAND = [sys.executable, "-m", "mainlobe.app"]
RING = "circle:4:0.032"


def talker(azimuth, seconds=1.5, rate=16_000, seed=0):
    """White noise from this azimuth at the four microphones of `RING`, 20 dB above their own."""
    rng, count = np.random.default_rng(seed), round(seconds * rate)
    lead = 0.032 * np.cos(np.radians(azimuth - 90 * np.arange(4))) / 343
    shifts = np.exp(2j * np.pi * np.fft.rfftfreq(count, 1 / rate)[:, None] * lead)
    sound = np.fft.irfft(np.fft.rfft(rng.normal(size=count))[:, None] * shifts, count, axis=0)
    return (0.1 * sound + 0.01 * rng.normal(size=sound.shape)).astype(np.float32)


def off_by(azimuth, truth):
    return np.abs((np.asarray(azimuth) - truth + 180) % 360 - 180)


def free_endpoint():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"tcp://127.0.0.1:{server.getsockname()[1]}"
