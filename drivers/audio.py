"""Sound files that libsndfile decodes: FLAC, AIFF, CAF, Ogg, MP3, Wave64 and more."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .binary import Encoding
from .names import NameFacts, name_facts, says_iq
from .options import SourceOptions
from .reader import MAX_INDEX, Piece, Reader, faults_of, rows_per_message
from .sound_notes import Notes


def open_audio(path: Path, options: SourceOptions) -> Reader:
    import soundfile

    with faults_of(path, soundfile.SoundFileError, TypeError), soundfile.SoundFile(path) as file:
        channels, rate, length = file.channels, file.samplerate, file.frames
        notes = Notes.of(file.comment)
        dtype = "float64" if file.subtype in ("DOUBLE", "PCM_32", "ALAC_32") else "float32"

    def pieces() -> Iterator[Piece]:
        start, rows = 0, rows_per_message(channels, dtype)
        with faults_of(path, soundfile.SoundFileError), soundfile.SoundFile(path) as file:
            while len(data := file.read(rows, dtype, always_2d=True)):
                for first, stop, channel in notes.gaps:
                    data[max(first - start, 0) : max(stop - start, 0), channel : channel + 1] = np.nan
                yield Piece(start, data)
                start += len(data)

    return Reader(
        path,
        options,
        pieces,
        dtype=dtype,
        channels=channels,
        length=length if length < MAX_INDEX else None,  # a FLAC that was written to a pipe has none
        **sound_facts(path, channels, rate, options, notes),
    )


def sound_facts(
    path: Path,
    channels: int,
    rate: int,
    options: SourceOptions,
    notes: Notes,
    radio: bool = False,
    tuning: float | None = None,
) -> dict[str, Any]:
    """Whether a sound file holds IQ, and what else is known of it. `radio`: an SDR program wrote it."""
    iq = notes.iq if options.iq is None else options.iq
    if iq is None:
        iq = channels == 2 and not re.search(r"_AF\b", path.stem) and (radio or says_iq(path))
    iq = iq or asks_iq(options)
    named = name_facts(path) if iq and notes.rate is None else NameFacts()
    return {
        "iq": iq,
        "rate": notes.rate or rate,
        "carrier": notes.carrier or (tuning if iq else None) or named.carrier,
        "start_time": named.start_time if notes.start_time is None else notes.start_time,
    }


def asks_iq(options: SourceOptions) -> bool:
    """Whether --format names a complex type. A header overrules all else that it says."""
    return options.format is not None and Encoding.named(options.format).complex
