"""Plays a source at the pace of a clock."""

import math
import time
from collections.abc import Iterator

from ..pipeline import InputError, Message, Source

_PIECE_SECONDS = 0.02


class Paced(Source):
    """`source` at `speed` times real time, in small messages. `speed` may be changed while it plays.

    If it is `live`, processing that falls behind skips, as with a sound card; else the source waits.
    """

    def __init__(self, source: Source, speed: float = 1.0, live: bool = False) -> None:
        if not 0 < speed < math.inf:
            raise InputError(f"the pace must be above 0 times real time, not {speed}")
        source.stream.expect("samples")
        self.source, self.speed, self.live = source, speed, live
        self.stream, self.length = source.stream, source.length

    def __iter__(self) -> Iterator[Message]:
        due, reached = time.monotonic(), None
        for message in self.source:
            at = message.start
            while at < message.stop:
                rate = self.stream.rate * self.speed
                piece = message.cut(at, at + max(round(_PIECE_SECONDS * rate), 1))
                due += (piece.stop - (at if reached is None else min(reached, at))) / rate
                while (wait := due - time.monotonic()) > 10 * _PIECE_SECONDS:  # a long gap, or a slow rate
                    time.sleep(10 * _PIECE_SECONDS)
                    yield piece.cut(0, 0)  # lets the run stop
                time.sleep(max(wait, 0))
                yield piece
                at = reached = piece.stop

    def close(self) -> None:
        self.source.close()
