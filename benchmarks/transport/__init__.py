"""Source → pass-through → sink, three ways. Each `measure` gives (seconds a message, median latency)."""

import statistics
import time

import numpy as np

CHANNELS = 8


def payloads(size, seconds, pace):
    """Arrays of `size` bytes: flat out, or `pace` a second with the time of sending in their first bytes."""
    data = np.ones((size // 4 // CHANNELS, CHANNELS), np.float32)
    began, sent = time.monotonic(), 0
    while time.monotonic() < began + seconds:
        if pace:
            data, sent = data.copy(), sent + 1
            time.sleep(max(began + sent / pace - time.monotonic(), 0))
            data.view(np.float64)[0, 0] = time.monotonic()
        yield data


class Tally:
    """What every sink does."""

    def __init__(self, paced):
        self.paced, self.arrivals, self.delays = paced, [], []

    def take(self, data):
        self.arrivals.append(time.monotonic())
        if self.paced:
            self.delays.append(self.arrivals[-1] - data.view(np.float64)[0, 0])

    def result(self):
        """The first tenth is left out."""
        arrivals, delays = self.arrivals[len(self.arrivals) // 10 :], self.delays[len(self.delays) // 10 :]
        return (arrivals[-1] - arrivals[0]) / (len(arrivals) - 1), statistics.median(delays or [0])
