"""A whole source in one array."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..pipeline import InputError, Stream
from .sources import Spec, open_source

MAX_GAP_BYTES = 2**30  # of NaN beyond the size of the samples themselves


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
        data, stop, held, retuned = np.empty((0, stream.channels), stream.fields["data"].dtype), 0, 0, False
        for message in source:
            held += message.count
            if (message.stop - 2 * held) * data.itemsize * stream.channels > MAX_GAP_BYTES:
                raise InputError(
                    f"{spec} has gaps of {message.stop - held} samples, too many to fill with NaN: "
                    "read the part before them with seconds=, or stream it with open_source"
                )
            if message.stop > len(data):
                data = _enlarged(data[:stop], message.stop, source.length)
            data[stop : message.start] = np.nan
            data[message.start : message.stop] = message["data"]
            stop = max(stop, message.stop)
            if message.stream.carrier != stream.carrier and not retuned:
                warnings.warn(
                    f"{spec} is retuned at sample {message.start}: .carrier is the first", stacklevel=2
                )
                retuned = True
        return Clip(data[:stop], stream)


def _enlarged(data: np.ndarray, needed: int, length: int | None) -> np.ndarray:
    """Room for the stated length if the system grants it, since pages cost nothing until they are written."""
    for rows in (max(length or 2 * needed, needed), 2 * needed):
        try:
            larger = np.empty((rows, data.shape[1]), data.dtype)
        except (MemoryError, ValueError):
            continue
        larger[: len(data)] = data
        return larger
    raise InputError(
        "the input does not fit in memory: read part with seconds=, or stream it with open_source"
    )
