"""Recording and reading back, beside h5py with no crash safety. Both write to the system's cache."""

import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
from timing import Comparison, best_times

from mainlobe.pipeline import Message
from mainlobe.recordings import Recorder, Recording

BYTES, CHANNELS = 2**28, 8


def jobs(folder, message_bytes):
    rows = message_bytes // (4 * CHANNELS)
    first = Message.of_samples(np.random.default_rng(0).random((rows, CHANNELS), np.float32), 48_000)
    length, ours, theirs = BYTES // (4 * CHANNELS), folder / "ours.h5", folder / "theirs.h5"
    starts = range(0, length, rows)

    def record():
        ours.unlink(missing_ok=True)
        list(Recorder(ours, length).run(Message(first.stream, at, rows, first.arrays) for at in starts))

    def write():
        theirs.unlink(missing_ok=True)
        with h5py.File(theirs, "w") as file:
            dataset = file.create_dataset("data", (length, CHANNELS), np.float32)
            for at in starts:
                dataset[at : at + rows] = first["data"]

    def replay():
        assert sum(message.count for message in Recording(ours).messages()) == length

    def read():
        with h5py.File(theirs) as file:
            dataset = file["data"]
            assert sum(len(dataset[at : at + rows]) for at in starts) == length

    return (record, write), (replay, read)


def comparisons():
    with tempfile.TemporaryDirectory() as folder:
        small, large = jobs(Path(folder), 2**13), jobs(Path(folder), 2**19)
        cases = {"Record in 8 kB messages": small[0], "Record in 512 kB messages": large[0], "Read": large[1]}
        for case, pair in cases.items():
            seconds = best_times(*pair, clock=time.perf_counter)
            yield Comparison(f"{case}, 256 MB", "h5py", *seconds, 0.8, f"{BYTES / seconds[0] / 1e9:.1f} GB/s")
