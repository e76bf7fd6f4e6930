"""Window and Spectrum beside NumPy's strided view and FFT."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from timing import compare

from mainlobe.nodes import Spectrum, Window
from mainlobe.pipeline import Message

SIZE, HOP = 512, 256


def cases(channels):
    x = np.random.default_rng(0).random((2**17 // channels, channels), np.float32)  # a reader's message
    taper = np.hanning(SIZE + 1)[:-1].astype(np.float32)
    message, window, spectrum = Message.of_samples(x, 16_000), Window(SIZE, HOP, "hann"), Spectrum()

    def blocks():
        return sliding_window_view(x, SIZE, axis=0)[::HOP] * taper

    (ours,) = window(message)
    np.testing.assert_allclose(ours["data"], blocks().transpose(0, 2, 1), atol=1e-6)
    case = f"{SIZE} samples, half overlap, {channels} channels"
    yield compare(f"Window, {case}", lambda: window(message), "NumPy", blocks)
    yield compare(
        f"Window and Spectrum, {case}",
        lambda: spectrum(*window(message)),
        "NumPy",
        lambda: np.fft.rfft(blocks(), norm="ortho"),
    )


def comparisons():
    for channels in (4, 16):
        yield from cases(channels)
