"""The Tracks node."""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import Annotated

import numpy as np
from msgspec import Meta

from ...pipeline import Field, Message, Node, Stream
from .crossing import Crossing, crossings
from .motion import Sighting, Track

_FIELDS = "azimuth", "azimuth_std", "elevation", "elevation_std", "strength"
_CONFIRMED = 3  # reports
_HANDICAP = 4.0  # in −2 log likelihood, of a track that should yield to others


class Tracks(Node):
    """Directions → the same directions, each with the `id` of its source, counted from 1.

    No angle is changed, and no row is added or dropped: a clap shows at once, and the standard errors still
    hold. A source that falls silent is remembered for `timeout`, and one that is hidden behind another
    until their courses have parted. An id is never given to a second source.
    """

    timeout: Annotated[float, Meta(ge=0, le=1e9)] = 1.0
    """Seconds for which a silent source keeps its identity."""
    reach: Annotated[float, Meta(gt=0, le=180)] = 10.0
    """Degrees that a source may stray from its expected course, errors aside, and keep its identity."""

    changeable = ("timeout", "reach")
    _issued = 0  # it outlasts a retuned receiver, which starts all else afresh

    def prepare(self, stream: Stream) -> Stream:
        stream.expect("directions")
        self._tracks: list[Track] = []
        self._crossings: list[Crossing] = []
        self._time = 0.0
        self._output = stream.derive("directions", stream.fields | {"id": Field.of(np.int64)})
        return self._output

    def process(self, message: Message) -> Iterator[Message]:
        rows = zip(*(message[name].tolist() for name in _FIELDS), strict=True)
        sightings = [Sighting(_known(a), da, _known(e), de, _level(s)) for a, da, e, de, s in rows]
        ids = self._identify(sightings, message.stop / message.stream.rate)
        arrays = {**message.arrays, "id": np.array(ids, np.int64)}
        yield Message(self._output, message.start, message.count, arrays, message.gap_estimated)

    def close(self) -> None:
        self._issued = 0

    def _identify(self, sightings: list[Sighting], time: float) -> list[int]:
        dt, self._time = max(time - self._time, 0.0), time
        for moving in (*self._tracks, *self._crossings):
            moving.advance(dt)
        busy = {track for crossing in self._crossings for track in crossing.tracks}
        owners = self._owners(sightings)
        found = {track: sighting for track, sighting in zip(owners, sightings, strict=True) if track}
        firm = {track: sighting for track, sighting in found.items() if track.expects(sighting)}
        if sightings and len(firm) < len(self._tracks):
            free = [track for track in self._tracks if track not in busy]
            for crossing in crossings(free, firm, sightings, self.reach, time):
                self._crossings.append(crossing)
                busy.update(crossing.tracks)
        self._crossings = [c for c in self._crossings if c.update(found, time)]
        ids = []
        for sighting, track in zip(sightings, owners, strict=True):
            if track is None:
                self._issued += 1
                self._tracks.append(track := Track(self._issued, sighting, time))
            elif track not in busy:
                track.update(sighting)
                track.seen, track.hits = time, track.hits + 1
            ids.append(track.id)
        self._tracks = [track for track in self._tracks if time - track.seen <= self.timeout]
        self._crossings = [c for c in self._crossings if all(track in self._tracks for track in c.tracks)]
        return ids

    def _owners(self, sightings: list[Sighting]) -> list[Track | None]:
        handicaps = {track: _HANDICAP * (track.hits < _CONFIRMED) for track in self._tracks}
        for crossing in self._crossings:
            handicaps |= {track: 5 * _HANDICAP for track in self._tracks if crossing.overshadows(track)}
        for crossing in self._crossings:
            handicaps |= zip(crossing.tracks, (0, _HANDICAP / 2), strict=True)
        costs = [
            [t.cost(sighting, self.reach) + handicaps[t] for t in self._tracks] for sighting in sightings
        ]
        return [None if match is None else self._tracks[match] for match in _assign(costs)]


def _known(angle: float) -> float:
    return angle if math.isfinite(angle) else 0.0


def _level(strength: float) -> float:
    return math.log(strength if strength > 1e-6 else 1e-6)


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
