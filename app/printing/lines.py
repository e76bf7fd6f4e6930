"""Spectral lines: a row a line."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...pipeline import Message, Stream
from .printer import Printer, Record, by_row, number

_NAMES = ("id", "frequency", "frequency_std", "damping", "amplitude", "phase")


class LinesPrinter(Printer):
    def __init__(self, stream: Stream) -> None:
        super().__init__(stream)
        titles = "time s", "frequency Hz", "± Hz", "damping 1/s", "amplitude", "phase rad"
        self.columns = [(title, 13) for title in titles]

    def records(self, message: Message) -> Iterator[Record]:
        lines = by_row(message, _NAMES)
        if self.stream.channels == 1:
            lines = [line | {name: line[name][0] for name in ("amplitude", "phase")} for line in lines]
        yield self.stamp(message.start) | {"lines": lines}

    def rows(self, record: Record) -> Iterator[Sequence[str]]:
        time = f"{record['time']:.3f}"
        for index, line in enumerate(record["lines"]):
            loudest = np.argmax(line["amplitude"])
            values = [line[name] for name in _NAMES[1:4]] + [
                np.ravel(line[name])[loudest] for name in _NAMES[4:]
            ]
            yield ["" if index else time, *map(number, values, (".8g", ".2g", ".3g", ".4g", ".3f"))]
        if not record["lines"]:
            yield [time, "no lines"]
