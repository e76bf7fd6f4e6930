from dataclasses import replace

from ..options import USUAL_READING, USUAL_RUNNING, ArrayName, Reading, SourceName


def record(
    source: SourceName, file: str, /, *, array: ArrayName = None, reading: Reading = USUAL_READING
) -> None:
    """Keep a source's samples in a recording, which any command can read later.

    Parameters
    ----------
    file
        The new HDF5 file.
    """
    from ..job import Job
    from ..launch import launch
    from ..status import say

    job = Job.reading(source, reading, array)
    samples = launch(job, replace(USUAL_RUNNING, record=file)).figures()["source"].captured
    channels = f"{job.stream.channels} channel{'s' * (job.stream.channels > 1)}"
    say(f"Recorded {samples / job.stream.rate:,.1f} s of {channels} in {file}." if samples else "No sample came.")
