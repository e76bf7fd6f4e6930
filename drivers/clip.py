"""A whole source in one array."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..pipeline import InputError, Source, Stream
from .reader import Reader
from .sources import Spec, open_source

MAX_GAP_BYTES = 2**30  # of NaN beyond the size of the samples themselves
_WAY_OUT = "read its beginning with seconds=, or stream it with open_source"


@dataclass(frozen=True, eq=False)
class Clip:
    """Samples in memory, with what is known of them."""

    data: np.ndarray
    """(time, channel), with NaN in the gaps; or the grid or covariance that a .npy file holds."""
    stream: Stream

    @property
    def rate(self) -> float:
        return self.stream.rate

    @property
    def carrier(self) -> float | None:
        return self.stream.carrier

    @property
    def start_time(self) -> float | None:
        """The Unix time of the first sample."""
        return self.stream.start_time

    @property
    def positions(self) -> np.ndarray | None:
        return None if self.stream.positions is None else np.array(self.stream.positions)

    @property
    def names(self) -> list[str] | None:
        """The channels' names in a table."""
        return self.stream.meta.get("names")


def read(spec: Spec, **options: Any) -> Clip:
    """Read all of any SOURCE. The options are those of `open_source`; a sound card needs `seconds`."""
    with open_source(spec, **options) as source:
        stream = source.stream
        if stream.kind != "samples":
            (message,) = source
            data = message["data" if stream.kind == "grid" else "matrix"]
            return Clip(np.array(data[0] if stream.kind == "covariance" and len(data) == 1 else data), stream)
        if source.live and source.length is None and spec != "-":
            raise InputError(f"{spec} never ends: say how much to read with seconds=")
        try:
            return Clip(_gathered(spec, source), stream)
        except MemoryError:
            raise InputError(f"{spec} does not fit in memory: {_WAY_OUT}") from None


def _gathered(spec: Spec, source: Source) -> np.ndarray:
    stream, length = source.stream, source.length
    data = np.empty((0, stream.channels), stream.fields["data"].dtype)
    stop, held, row_bytes, retuned = 0, 0, data.itemsize * stream.channels, False
    # A file that comes as one message is not copied again.
    for message in source.messages(length) if isinstance(source, Reader) and length else source:
        held += message.count
        if (message.stop - 2 * held) * row_bytes > MAX_GAP_BYTES:
            raise InputError(
                f"{spec} has gaps of {message.stop - held} samples, too many to fill: {_WAY_OUT}"
            )
        if message.count == length and isinstance(source, Reader):
            data = message["data"]
            data.setflags(write=True)
        else:
            if message.stop > len(data):  # pages cost nothing until they are written
                rows = length if length and message.stop <= length < 2**34 // row_bytes else 2 * message.stop
                data, before = np.empty((rows, stream.channels), data.dtype), data
                data[:stop] = before[:stop]
            data[stop : message.start] = np.nan
            data[message.start : message.stop] = message["data"]
        stop = max(stop, message.stop)
        if message.stream.carrier != stream.carrier and not retuned:
            warnings.warn(f"{spec} is retuned at sample {message.start}: .carrier is the first", stacklevel=3)
            retuned = True
    return data[:stop]
