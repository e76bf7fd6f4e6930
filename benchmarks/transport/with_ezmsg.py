"""ezmsg at its quickest: bare arrays. It runs as a program, since it takes over its process."""

import json
import os
import subprocess
import sys
from pathlib import Path

import ezmsg.core as ez

from . import Tally, payloads


class Load(ez.Settings):
    size: int
    seconds: float
    pace: float | None


class Flood(ez.Unit):
    SETTINGS = Load
    OUT = ez.OutputStream(object)

    @ez.publisher(OUT)
    async def flood(self):
        for data in payloads(self.SETTINGS.size, self.SETTINGS.seconds, self.SETTINGS.pace):
            yield self.OUT, data
        yield self.OUT, None


class Relay(ez.Unit):
    IN, OUT = ez.InputStream(object), ez.OutputStream(object)

    @ez.subscriber(IN)
    @ez.publisher(OUT)
    async def relay(self, data):
        yield self.OUT, data


class Sink(ez.Unit):
    SETTINGS = Load
    IN = ez.InputStream(object)

    async def initialize(self):
        self.tally = Tally(bool(self.SETTINGS.pace))

    @ez.subscriber(IN)
    async def sink(self, data):
        if data is None:
            print(json.dumps(self.tally.result()), flush=True)
            raise ez.NormalTermination
        self.tally.take(data)


def measure(processes, size, seconds, pace=None):
    command = [sys.executable, "-m", __name__, json.dumps([processes, size, seconds, pace])]
    quiet = os.environ | {"EZMSG_LOGLEVEL": "ERROR"}
    return json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[1], env=quiet))


if __name__ == "__main__":
    processes, *load = json.loads(sys.argv[1])
    flood, relay, sink = units = Flood(Load(*load)), Relay(), Sink(Load(*load))
    ez.run(
        components={"flood": flood, "relay": relay, "sink": sink},
        connections=[(flood.OUT, relay.IN), (relay.OUT, sink.IN)],
        process_components=units if processes else (),
    )
