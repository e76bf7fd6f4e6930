"""Headerless samples, as SDR programs save and pipe them."""

from collections.abc import Iterator
from pathlib import Path

from ..pipeline import InputError
from .binary import Encoding, read_frames
from .names import NameFacts, name_facts
from .options import SourceOptions
from .reader import Piece, Reader


def open_raw(path: Path, options: SourceOptions) -> Reader:
    facts = name_facts(path)
    (encoding, channels), size = layout(path, facts, options), path.stat().st_size

    def pieces(rows: int) -> Iterator[Piece]:
        with path.open("rb", buffering=0) as file:
            yield from read_frames(file, encoding, channels, rows, size=size)

    return Reader(
        path,
        options,
        pieces,
        dtype=encoding.dtype,
        channels=channels,
        length=size // (channels * encoding.size),
        rate=facts.rate,
        carrier=facts.carrier if encoding.complex or options.iq else None,
        start_time=facts.start_time,
    )


def layout(name: object, facts: NameFacts, options: SourceOptions) -> tuple[Encoding, int]:
    """The encoding and channel count. One message names all that is missing."""
    if not (format := options.format or facts.format):
        rate = "" if options.rate or facts.rate else ", and their rate with --rate"
        raise InputError(
            f"{name} has no header that mainlobe knows. If it holds raw samples, give their type with "
            f"--format (cu8 from rtl_sdr, cs8 from HackRF, cs16, cf32, s16, f32){rate}"
        )
    return Encoding.named(format), options.interleaved or 1
