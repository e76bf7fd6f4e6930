"""Subspaces: a row a report."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...pipeline import Message, Stream
from .printer import Printer, Record, by_row


class SubspacePrinter(Printer):
    def __init__(self, stream: Stream) -> None:
        super().__init__(stream)
        self.columns = [("time s", 9), ("noise", 10), ("eigenvalues", 11)]

    def records(self, message: Message) -> Iterator[Record]:
        for row in by_row(message, ("sample", "eigenvalues", "noise")):
            yield self.stamp(row["sample"]) | row

    def rows(self, record: Record) -> Iterator[Sequence[str]]:
        values = " ".join(f"{value:.4g}" for value in np.ravel(record["eigenvalues"])[:12])
        yield [f"{record['time']:.2f}", f"{np.mean(record['noise']):.4g}", values]
