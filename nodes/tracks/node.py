"""The Tracks node."""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import Annotated

import numpy as np
from msgspec import Meta

from ...pipeline import Field, Message, Node, Stream
from .motion import Sighting, Track

_ANGLES = "azimuth", "azimuth_std", "elevation", "elevation_std"
_CONFIRMED = 3  # reports


class Tracks(Node):
    """Directions → the same directions, each with the `id` of its source, counted from 1."""

    timeout: Annotated[float, Meta(ge=0, le=1e9)] = 1.0
    """Seconds for which a silent source keeps its identity."""
    reach: Annotated[float, Meta(gt=0, le=180)] = 10.0
    """Degrees that a source may stray from its expected course, errors aside, and keep its identity."""

    changeable = ("timeout", "reach")

    def prepare(self, stream: Stream) -> Stream:
        stream.expect("directions")
        self._tracks: list[Track] = []
        self._time, self._issued = 0.0, 0
        self._output = stream.derive("directions", stream.fields | {"id": Field.of(np.int64)})
        return self._output

    def process(self, message: Message) -> Iterator[Message]:
        rows = zip(*(message[name].tolist() for name in _ANGLES), strict=True)
        sightings = [(_known(a), da, _known(e), de) for a, da, e, de in rows]
        ids = self._identify(sightings, message.stop / message.stream.rate)
        arrays = {**message.arrays, "id": np.array(ids, np.int64)}
        yield Message(self._output, message.start, message.count, arrays, message.gap_estimated)

    def _identify(self, sightings: list[Sighting], time: float) -> list[int]:
        for track in self._tracks:
            track.advance(max(time - self._time, 0.0))
        self._time = time
        costs = [
            [track.cost(sighting, self.reach) + 4 * (track.hits < _CONFIRMED) for track in self._tracks]
            for sighting in sightings
        ]
        ids = []
        for sighting, match in zip(sightings, _assign(costs), strict=True):
            if match is None:
                self._issued += 1
                self._tracks.append(track := Track(self._issued, sighting, time))
            else:
                track = self._tracks[match]
                track.update(sighting)
                track.seen, track.hits = time, track.hits + 1
            ids.append(track.id)
        self._tracks = [track for track in self._tracks if time - track.seen <= self.timeout]
        return ids


def _known(angle: float) -> float:
    return angle if math.isfinite(angle) else 0.0


def _assign(costs: list[list[float]]) -> list[int | None]:
    """Each row's own column, if any: the cheapest first, then exchanged in pairs while that gains."""
    matches: list[int | None] = [None] * len(costs)
    offers = ((cost, i, j) for i, row in enumerate(costs) for j, cost in enumerate(row) if cost < math.inf)
    for _, i, j in sorted(offers):
        if matches[i] is None and j not in matches:
            matches[i] = j
    for i, k in combinations(range(len(costs)), 2):
        a, b = matches[i], matches[k]
        if a is not None and b is not None and costs[i][b] + costs[k][a] < costs[i][a] + costs[k][b]:
            matches[i], matches[k] = b, a
    return matches
