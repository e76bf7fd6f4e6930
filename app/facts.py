"""What there is to know about a source without processing it."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path
from typing import Any

from ..pipeline import Source
from ..recordings import Recording, is_recording

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def facts_of(source: Source, spec: str) -> dict[str, Any]:
    stream, length = source.stream, source.length
    main = stream.fields.get("data") or stream.fields.get("matrix")
    start = None if stream.start_time is None else _EPOCH + timedelta(seconds=stream.start_time)
    facts = {
        "rate": stream.rate,
        "channels": stream.channels,
        "samples": length,
        "complex": main is not None and main.dtype.startswith("complex"),
        "carrier": stream.carrier,
        "seconds": None if length is None else length / stream.rate,
        "kind": stream.kind,
        "start_time": start and start.isoformat(),
        "names": stream.meta.get("names"),
        "positions": stream.positions and list(stream.positions),
    }
    path = Path(spec).expanduser()
    if path.is_file() and is_recording(path):
        facts |= _history(Recording(path))
    return facts


def _history(recording: Recording) -> dict[str, Any]:
    stretches = recording.stretches.tolist()
    return {
        "complete": recording.complete,
        "files": len(recording.files),
        "gaps": [
            {"sample": before[1], "length": after[0] - before[1], "estimated": bool(after[2])}
            for before, after in pairwise(stretches)
        ],
        "skipped": sum(skip.stop - skip.start for skip in recording.skips),
        "nodes": list((recording.blueprint or {}).get("nodes", ())),
        "results": list(recording.results),
        "changes": [{"sample": c.sample, f"{c.node}.{c.setting}": c.value} for c in recording.changes],
    }
