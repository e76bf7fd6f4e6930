from typing import Literal

from ..options import USUAL_READING, USUAL_RUNNING, Reading, Running, SourceName


def lines(
    source: SourceName,
    /,
    *,
    window: int | None = None,
    method: Literal["auto", "emac", "reweighted", "fit"] = "auto",
    running: Running = USUAL_RUNNING,
    reading: Reading = USUAL_READING,
) -> None:
    """Find spectral lines, across gaps too.

    Parameters
    ----------
    window
        Samples in each analysis. By default a table or .npy file is analysed whole.
    method
        The solver.
    """
    from ...nodes import Lines, Window
    from ..job import Job
    from ..launch import launch

    job = Job.reading(source, reading)
    size = window if window is not None else job.source.length if job.stream.meta.get("whole") else None
    launch(
        job.chain({"window": Window(1024 if size is None else size, pad=True), "lines": Lines(method)}),
        running,
    )
