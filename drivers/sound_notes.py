"""What mainlobe keeps in a sound file beyond what its header can say, as JSON in a chunk or a comment."""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

CHUNK = b"lobe"
Index = Annotated[int, Meta(ge=0, le=2**53)]


class Notes(Struct, tag="mainlobe", omit_defaults=True):
    rate: float | None = None  # the header's is a whole number
    iq: bool | None = None
    carrier: float | None = None
    start_time: float | None = None
    gaps: list[tuple[Index, Index, Index]] = []  # start, stop and channel; integer samples cannot be NaN

    @classmethod
    def of(cls, text: bytes | str) -> "Notes":
        """The notes in this text, or none if another program wrote it."""
        try:
            return msgspec.json.decode(text, type=cls) if "mainlobe" in str(text[:24]) else cls()
        except (msgspec.MsgspecError, ValueError):
            return cls()
