"""Memory over many messages: python benchmarks/memory.py [PLACEMENT [MESSAGES]]"""

import sys
import time

import numpy as np
import psutil
from transport.ours import Relay

from mainlobe.pipeline import Message, Pipeline, Source


class Trickle(Source):
    def __init__(self, messages):
        self.first, self.length = Message.of_samples(np.ones((1, 8), np.float32)), messages
        self.stream = self.first.stream

    def __iter__(self):
        return (
            Message(self.stream, at, 1, {"data": np.ones((1, 8), np.float32)}) for at in range(self.length)
        )


def megabytes(process):
    """Resident, with its children."""
    return sum(p.memory_info().rss for p in [process, *process.children(recursive=True)]) / 1e6


def main(placement="threads", messages=1e7):
    messages, began = int(float(messages)), time.monotonic()
    for message in Pipeline(Trickle(messages), Relay()).results(placement=placement):
        if message.start % (messages // 10) == messages // 20:
            used = megabytes(psutil.Process())
            print(
                f"{message.start:>12,} messages {time.monotonic() - began:6.0f} s {used:8.1f} MB", flush=True
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
