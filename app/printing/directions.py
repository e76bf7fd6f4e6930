"""Directions: a row a source."""

from collections.abc import Iterable, Iterator, Sequence

from ...pipeline import Message, Stream
from .printer import Printer, Record, by_row, number, plain

# Each array's title and number format.
_COLUMNS = {
    "id": ("id", "d"),
    "azimuth": ("azimuth °", ".2f"),
    "azimuth_std": ("± °", ".2f"),
    "elevation": ("elevation °", ".1f"),
    "elevation_std": ("± °", ".1f"),
    "strength": ("strength", ".3g"),
    "truth": ("truth °", ".2f"),
    "error": ("error °", "+.2f"),
}


class DirectionsPrinter(Printer):
    def __init__(self, stream: Stream) -> None:
        super().__init__(stream)
        self._names = [name for name in _COLUMNS if name in stream.fields]
        self.columns = [
            ("time s", 9),
            *((_COLUMNS[name][0], max(len(_COLUMNS[name][0]), 5)) for name in self._names),
        ]

    def notes(self) -> Iterable[str]:
        return [*filter(None, [self.stream.meta.get("convention")]), *super().notes()]

    def records(self, message: Message) -> Iterator[Record]:
        record = self.stamp(message.stop) | {"sources": by_row(message, self._names)}
        printed = "spectrum" in message.arrays and self.stream.meta.get("spectrum_printed", True)
        yield record | ({"spectrum": plain(message["spectrum"][0])} if printed else {})

    def rows(self, record: Record) -> Iterator[Sequence[str]]:
        time = f"{record['time']:.2f}"
        for index, source in enumerate(record["sources"]):
            yield ["" if index else time, *(number(source[name], _COLUMNS[name][1]) for name in self._names)]
        if not record["sources"]:
            yield [time, "no source"]
