"""Standard input and named pipes: raw samples, WAV, or KrakenSDR frames."""

import io
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..pipeline import InputError
from .background import in_background
from .binary import Encoding, File, read_bytes
from .kraken import SYNC_WORD, pipe_kraken
from .names import name_facts
from .options import SourceOptions
from .raw import pipe_raw
from .reader import Piece, Reader
from .wav import pipe_wav


class _Rewound(io.RawIOBase):
    """A pipe, with the bytes that were read to recognise it put back."""

    def __init__(self, head: bytes, file: File) -> None:
        self._head, self._file = io.BytesIO(head), file

    def readinto(self, buffer: Any) -> int:
        return self._head.readinto(buffer) or self._file.readinto(buffer)


def open_pipe(path: Path | None, options: SourceOptions) -> Reader:
    """Read a named pipe, or standard input for None."""
    name = "standard input" if path is None else str(path)
    if path is None and os.isatty(0):
        raise InputError("- reads standard input, but nothing is piped in: try `rtl_sdr - | mainlobe ...`")
    # Unbuffered: a thread that waits in a buffered read holds a lock that Python needs in order to exit.
    pipe = io.FileIO(sys.stdin.fileno(), closefd=False) if path is None else io.FileIO(path)
    if not (head := read_bytes(pipe, 4).tobytes()):
        raise InputError(f"{name} holds no samples")
    file, facts = _Rewound(head, pipe), name_facts(Path(name))
    if head == SYNC_WORD:
        first, pieces = pipe_kraken(name, file, options)
        encoding, channels, rate, start_time = first.encoding, first.channels, first.rate, first.time
        facts.carrier = first.carrier
    else:
        opener = pipe_wav if head in (b"RIFF", b"RF64", b"BW64") else pipe_raw
        (encoding, channels, rate, pieces), start_time = opener(name, file, options), None
    nothing = np.empty((0, channels), encoding.dtype)

    def without_waiting() -> Iterator[Piece]:
        stop = 0
        for piece in in_background(pieces, patience=0.5):
            if piece is not None:
                stop = piece.start + len(piece.data)
            yield Piece(stop, nothing) if piece is None else piece

    reader = Reader(
        name,
        options,
        without_waiting,
        dtype=encoding.dtype,
        channels=channels,
        length=None,
        rate=rate or facts.rate,
        carrier=facts.carrier if encoding.complex else None,
        start_time=start_time,
        iq=options.format is not None and Encoding.named(options.format).complex,
    )
    reader.live = options.live
    return reader
