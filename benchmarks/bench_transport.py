"""Our full messages beside ezmsg's and pyzmq's bare arrays, by the clock on the wall."""

import statistics
from functools import partial

from timing import Comparison
from transport import bare, ours, with_ezmsg

SMALL, LARGE = 2**13, 2**20
SECONDS, ROUNDS = 1.5, 3
PACE = 187.5  # messages a second: 8 channels at 48 kHz

THREADS, PROCESSES = partial(ours.measure, False), partial(ours.measure, True)
PEERS = {
    "ezmsg": partial(with_ezmsg.measure, True),
    "ezmsg in one process": partial(with_ezmsg.measure, False),
    "bare pyzmq": partial(bare.measure, True),
    "bare pyzmq, no copies": partial(bare.measure, False),
}


def side_by_side(case, mine, targets, size, pace=None):
    """The median of a few rounds, in which all take turns."""
    jobs = [mine, *(PEERS[peer] for peer in targets)]
    rounds = [[job(size, SECONDS, pace)[bool(pace)] for job in jobs] for _ in range(ROUNDS)]
    seconds, *others = map(statistics.median, zip(*rounds, strict=True))
    for (peer, target), peer_seconds in zip(targets.items(), others, strict=True):
        yield Comparison(case, peer, seconds, peer_seconds, target)


def comparisons():
    yield from side_by_side("8 kB, processes", PROCESSES, {"ezmsg": 2, "bare pyzmq": 0.5}, SMALL)
    yield from side_by_side(
        "8 kB, processes: latency", PROCESSES, {"ezmsg": 2, "bare pyzmq": None}, SMALL, PACE
    )
    yield from side_by_side("1 MB, threads", THREADS, {"ezmsg": 2, "ezmsg in one process": 2}, LARGE)
    yield from side_by_side(
        "1 MB, processes", PROCESSES, {"bare pyzmq, no copies": 0.8, "ezmsg": None}, LARGE
    )
