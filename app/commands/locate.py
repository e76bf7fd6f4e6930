from ..options import USUAL_READING, USUAL_RUNNING, ArrayName, Band, Interval, Reading, Running, SourceName


def locate(
    source: SourceName,
    /,
    *,
    array: ArrayName = None,
    sources: int | None = None,
    band: Band = None,
    speed: float | None = None,
    summary: bool = False,
    interval: Interval = 0.1,
    running: Running = USUAL_RUNNING,
    reading: Reading = USUAL_READING,
) -> None:
    """Find the directions of talkers and transmitters.

    Parameters
    ----------
    sources
        How many there are. By default they are counted.
    speed
        Of the waves, in m/s: by default 343, or that of light if there is a carrier.
    summary
        Give one answer for the whole input.
    """
    from ..job import Job
    from ..launch import launch
    from ..locating import locating_chain
    from ..options import parse_band

    job = Job.reading(source, reading, array)
    chain = locating_chain(
        job.stream, sources=sources, band=parse_band(band), speed=speed, interval=interval, summary=summary
    )
    launch(job.chain(chain), running)
