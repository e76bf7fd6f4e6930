"""The channels and the stretch of a source that the user asked for."""

import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from ..pipeline import Field, InputError, Message, Source, Stream
from .reader import MAX_CHANNELS, MAX_INDEX

_PACE = 0.02  # seconds in a message of a file that is played in real time


def parse_channels(text: str, count: int = MAX_CHANNELS, names: Sequence[str] = ()) -> list[int]:
    """The channels in "1-4,7", of `count` in all. Ranges include both ends, and may run backwards."""
    chosen: list[int] = []
    folded = [name.casefold() for name in names]
    for part in (part.strip() for part in text.split(",")):
        if match := re.fullmatch(r"(\d{1,9})(?:\s*[-–]\s*(\d{1,9}))?", part):
            first, last = int(match[1]), int(match[2] or match[1])
            if max(first, last) >= count:
                raise InputError(
                    f"there is no channel {max(first, last)}: "
                    f"the input has {count}, counted from 0 to {count - 1}"
                )
            chosen += range(first, last + 1) if first <= last else range(first, last - 1, -1)
        elif part.casefold() in folded:
            chosen.append(folded.index(part.casefold()))
        else:
            named = f", or names from {', '.join(names[:20])}" if names else ""
            raise InputError(f"--channels takes numbers and ranges, as in 1-4,7{named}; not {part!r}")
        if len(chosen) > count:
            break
    if len(set(chosen)) < len(chosen):
        raise InputError(f"--channels names channel {Counter(chosen).most_common(1)[0][0]} twice")
    return chosen


class Selection(Source):
    """Some channels of a source, for some seconds, at known positions. `paced` plays it in real time."""

    def __init__(
        self,
        source: Source,
        channels: Sequence[int] | None = None,
        seconds: float | None = None,
        positions: np.ndarray | None = None,
        paced: bool = False,
    ) -> None:
        kind = source.stream.kind
        if channels is not None and list(channels) == list(range(source.stream.channels)):
            channels = None
        if kind != "samples" and (paced or seconds is not None):
            raise InputError(f"--seconds and --live are for samples, not for a {kind}")
        self._source, self._positions, self._paced = source, positions, paced
        self._channels = None if channels is None else np.array(channels)
        self._stop = None if seconds is None else max(round(min(seconds * source.stream.rate, MAX_INDEX)), 1)
        self.stream, self.live = self._describe(source.stream), source.live or paced
        ends = [end for end in (source.length, self._stop) if end is not None]
        self.length = min(ends) if source.length is not None or (ends and source.live) else None

    def __iter__(self) -> Iterator[Message]:
        return _in_real_time(self._selected()) if self._paced else self._selected()

    def close(self) -> None:
        self._source.close()

    def _selected(self) -> Iterator[Message]:
        given, stream = self._source.stream, self.stream
        for message in self._source:
            if message.stream is not given:
                given, stream = message.stream, self._describe(message.stream)
            last = self._stop is not None and message.stop >= self._stop
            if self._stop is not None and last:
                if message.start >= self._stop:
                    return
                message = message.cut(message.start, self._stop)
            yield Message(stream, message.start, message.count, self._pick(message), message.gap_estimated)
            if last:
                return

    def _pick(self, message: Message) -> dict[str, np.ndarray]:
        arrays, picked = dict(message.arrays), self._channels
        if picked is not None and "matrix" in arrays:
            arrays["matrix"] = arrays["matrix"][..., picked[:, None], picked]
        elif picked is not None:
            arrays["data"] = arrays["data"].take(picked, axis=1)
        return arrays

    def _describe(self, stream: Stream) -> Stream:
        if self._channels is not None:
            picked, count = self._channels.tolist(), len(self._channels)
            key, shape = ("matrix", (count, count)) if "matrix" in stream.fields else ("data", (count,))
            names = {"names": [stream.meta["names"][k] for k in picked]} if "names" in stream.meta else {}
            stream = replace(
                stream,
                channels=count,
                fields=stream.fields | {key: Field(stream.fields[key].dtype, shape)},
                positions=stream.positions and tuple(stream.positions[k] for k in picked),
                meta=stream.meta | names,
            )
        return stream if self._positions is None else stream.placed(self._positions)


def _in_real_time(messages: Iterator[Message]) -> Iterator[Message]:
    began, reached = time.monotonic(), 0
    for message in messages:
        step = max(round(_PACE * message.stream.rate), 1)
        for start in range(message.start, message.stop, step):
            part = message.cut(start, start + step)
            while (wait := began + part.stop / message.stream.rate - time.monotonic()) > 0:
                time.sleep(min(wait, 1))
                if wait > 1:  # a long gap, or a slow rate
                    yield Message(message.stream, reached, 0, {"data": message["data"][:0]})
            reached = part.stop
            yield part
