def batch(
    pipeline: str,
    /,
    *files: str,
    out: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    insecure: bool = False,
    any_rate: bool = False,
) -> int:
    """Run one pipeline over many files, and gather the results in a table. It resumes by itself.

    Parameters
    ----------
    pipeline
        A TOML file, such as `mainlobe locate a.wav --array ARRAY --summary --toml` prints.
    files
        Each takes the place of the pipeline's source in turn. A pattern in quotes is expanded.
    out
        The new table: by default PIPELINE-results.csv, with a number if that exists.
    workers
        How many files to process at once on this machine: by default one a core.
    scheduler
        Use the Dask cluster at this address. Its workers must see the files under the same paths.
    insecure
        Allow a scheduler on another host without TLS.
    any_rate
        Also take files of another sample rate than the pipeline's own source.
    """
    from pathlib import Path

    from ..batch import Cluster, run_batch

    cluster, table = Cluster(scheduler, workers, insecure), Path(out).expanduser() if out else None
    return 1 if run_batch(Path(pipeline).expanduser(), files, cluster, table, any_rate) else 0
