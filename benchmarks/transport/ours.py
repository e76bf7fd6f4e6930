import numpy as np

from mainlobe.pipeline import Message, Node, Pipeline, Source, Stream

from . import CHANNELS, Tally, payloads


class Flood(Source):
    def __init__(self, *load):
        positions = [(0.04 * k, 0, 0) for k in range(CHANNELS)]
        self.stream = Stream.of_samples(48_000, CHANNELS, np.float32, positions=positions, start_time=1.8e9)
        self.load = load

    def __iter__(self):
        for number, data in enumerate(payloads(*self.load)):
            yield Message(self.stream, number * len(data), len(data), {"data": data})


class Relay(Node):
    def process(self, message):
        return message


class Sink(Node):
    paced: bool

    def prepare(self, stream):
        self.tally = Tally(self.paced)

    def process(self, message):
        self.tally.take(message["data"])

    def flush(self):
        return Message.of_samples(np.array(self.tally.result()))


def measure(processes, size, seconds, pace=None):
    pipeline = Pipeline(Flood(size, seconds, pace), Relay(), Sink(bool(pace)))
    (result,) = pipeline.results(placement="processes" if processes else "threads")
    return tuple(result["data"].ravel())
