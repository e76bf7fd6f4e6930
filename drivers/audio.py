"""Sound files that libsndfile decodes: FLAC, AIFF, CAF, Ogg, MP3, Wave64 and more."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .binary import Encoding
from .names import name_facts, says_iq
from .options import SourceOptions
from .reader import MAX_INDEX, Piece, Reader, faults_of, rows_per_message


def open_audio(path: Path, options: SourceOptions) -> Reader:
    import soundfile

    with faults_of(path, soundfile.SoundFileError, TypeError), soundfile.SoundFile(path) as file:
        channels, rate, length = file.channels, file.samplerate, file.frames
        dtype = "float64" if file.subtype in ("DOUBLE", "PCM_32", "ALAC_32") else "float32"

    def pieces() -> Iterator[Piece]:
        start, rows = 0, rows_per_message(channels, dtype)
        with faults_of(path, soundfile.SoundFileError), soundfile.SoundFile(path) as file:
            while len(data := file.read(rows, dtype, always_2d=True)):
                yield Piece(start, data)
                start += len(data)

    return Reader(
        path,
        options,
        pieces,
        dtype=dtype,
        channels=channels,
        length=length if length < MAX_INDEX else None,  # a FLAC that was written to a pipe has none
        rate=rate,
        **sound_facts(path, channels, options),
    )


def sound_facts(
    path: Path, channels: int, options: SourceOptions, radio: bool = False, tuning: float | None = None
) -> dict[str, Any]:
    """Whether a sound file holds IQ, and then what else is known of it. `radio`: an SDR program wrote it."""
    iq, audio = options.iq, re.search(r"_AF\b", path.stem)
    if iq is None:
        asked = options.format is not None and Encoding.named(options.format).complex
        iq = asked or (channels == 2 and not audio and (radio or says_iq(path)))
    if not iq:
        return {}
    facts = name_facts(path)
    return {"iq": True, "carrier": tuning or facts.carrier, "start_time": facts.start_time}
