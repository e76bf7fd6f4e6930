"""Times mainlobe beside a peer. A suite is a module `bench_*.py` whose `comparisons()` yields results."""

import time
from dataclasses import dataclass


@dataclass
class Comparison:
    case: str
    peer: str
    seconds: float
    peer_seconds: float
    target: float | None = None  # the ratio aimed at
    note: str = ""  # such as the accuracy of each

    @property
    def ratio(self):
        return self.peer_seconds / self.seconds


def best_times(*jobs, budget=1.0, clock=time.process_time):
    """Each job's best time in seconds. The jobs take turns, so that all meet the same machine."""
    for job in jobs:
        job()  # compile, and fill the caches
    best, rounds, began = [float("inf")] * len(jobs), 0, clock()
    while rounds < 3 or clock() - began < budget:
        for index, job in enumerate(jobs):
            start = clock()
            job()
            best[index] = min(best[index], clock() - start)
        rounds += 1
    return best


def compare(case, ours, peer_name, peer, *, per=1, target=None, note="", budget=1.0):
    """Time two jobs that each do `per` units of the same work, such as blocks."""
    seconds, peer_seconds = best_times(ours, peer, budget=budget)
    return Comparison(case, peer_name, seconds / per, peer_seconds / per, target, note)
