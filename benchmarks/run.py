"""Print each kernel beside its reference: python benchmarks/run.py [SUITE ...]"""

import importlib
import os
import sys
from pathlib import Path

# Before NumPy loads: one thread for all, and the BLAS kernels that suit this processor best.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

HERE = Path(__file__).parent
sys.path.append(str(HERE.parent / "tests"))  # the NumPy references are those that the tests check against


def duration(seconds):
    unit, scale = next((u for u in [("s", 1), ("ms", 1e-3), ("µs", 1e-6)] if seconds >= u[1]), ("ns", 1e-9))
    return f"{seconds / scale:.3g} {unit}"


def main(chosen):
    suites = sorted(path.stem.removeprefix("bench_") for path in HERE.glob("bench_*.py"))
    if unknown := set(chosen) - set(suites):
        sys.exit(f"no suite named {', '.join(unknown)}; there are: {', '.join(suites)}")
    for suite in chosen or suites:
        print(
            f"\n{suite}\n\n| Case | mainlobe | Peer | Peer's time | Ratio | Target | Note |\n"
            + "|---" * 7
            + "|"
        )
        for row in importlib.import_module(f"bench_{suite}").comparisons():
            target = f"{row.target:g}×{'' if row.ratio >= row.target else ' missed'}" if row.target else ""
            times = duration(row.seconds), row.peer, duration(row.peer_seconds)
            print("|", " | ".join([row.case, *times, f"{row.ratio:.1f}×", target, row.note]), "|", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
