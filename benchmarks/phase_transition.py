"""The share of exact recoveries, lines against samples, for each solver.

python benchmarks/phase_transition.py [DRAWS]
"""

import sys
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from references.lines import keep, random_lines, relative_error

from mainlobe.nodes import recover_lines

LENGTH, SAMPLES, LINES = 63, range(8, 49, 8), range(2, 25, 2)
SHADES = " ░▒▓█"


def share(method, samples, lines, draws):
    exact = 0
    for rng in (np.random.default_rng([samples, lines, draw]) for draw in range(draws)):
        x = random_lines(rng, (LENGTH,), lines)[0]
        exact += relative_error(recover_lines(keep(rng, x, samples), method=method).filled, x) < 1e-3
    return exact / draws


def diagram(method, draws):
    shares = np.zeros((len(LINES), len(SAMPLES)))
    for column, samples in enumerate(SAMPLES):
        for row, lines in enumerate(LINES):
            shares[row, column] = share(method, samples, lines, draws)
            if not shares[row, column]:  # more lines would fail too
                break
    yield f"\n{method}: lines (up) against samples present of {LENGTH} (across), % of {draws} draws\n"
    for lines, row in zip(LINES[::-1], shares[::-1], strict=True):
        yield f"{lines:3} |" + "".join(
            f" {SHADES[round(4 * s)] * 2}{100 * s:4.0f}" if s else " " * 7 for s in row
        )
    yield "    +" + "-" * 7 * len(SAMPLES)
    yield "     " + "".join(f"{samples:7}" for samples in SAMPLES)


if __name__ == "__main__":
    with threadpool_limits(1):
        for method in "emac", "reweighted", "fit", "auto":
            print(*diagram(method, int(sys.argv[1]) if sys.argv[1:] else 8), sep="\n", flush=True)
