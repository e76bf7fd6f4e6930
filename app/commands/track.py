from ..options import USUAL_READING, USUAL_RUNNING, Interval, Reading, Running, SourceName


def track(
    source: SourceName,
    /,
    *,
    rank: int,
    beta: float = 0.99,
    window: int = 8,
    interval: Interval = 0.1,
    running: Running = USUAL_RUNNING,
    reading: Reading = USUAL_READING,
) -> None:
    """Follow the signal subspace of the channels.

    Parameters
    ----------
    rank
        Its dimension.
    beta
        What is kept of the past after each block.
    window
        Samples in a block.
    """
    from ...nodes import Opit
    from ..job import Job
    from ..launch import launch

    opit = Opit(rank=rank, beta=beta, window=window, interval=interval)
    launch(Job.reading(source, reading).chain({"opit": opit}), running)
