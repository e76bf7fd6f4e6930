"""Opit's error beside an exact SVD and other trackers: python benchmarks/accuracy_subspace.py [STUDY ...]"""

import resource
import sys
import time
from itertools import product
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from mainlobe.nodes import Opit

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from references import subspace as reference

MEMORIES = [(1, 0.99, 600), (8, 0.97**8, 240), (8, 0.99**8, 600), (8, 1.0, 400)]  # W, β, samples
NOISES = 0.001, 0.01, 0.1, 1.0


def ratios(n, r, share, shared, noise, draws, dtype=float):
    """Our sin θ over the SVD's, wherever that is below 0.7. The draws take the memories in turn."""
    for seed in range(draws):
        rng, (window, beta, samples) = np.random.default_rng([seed, n, r]), MEMORIES[seed % len(MEMORIES)]
        A = reference.mixing(rng, n, r, share, shared, dtype)
        x = reference.observe(rng, A, samples, noise)
        exact = reference.sin_theta(A, reference.exact_basis(x, r, beta, window))
        if exact < 0.7:
            yield reference.sin_theta(A, Opit(r, beta, window).update(x).basis) / exact


def table(cases):
    print(
        "| n | r | Non-zeros | "
        + " | ".join(f"Noise {noise:g}" for noise in NOISES)
        + " |\n"
        + "|---" * 7
        + "|"
    )
    for n, r, share, shared, dtype in cases:
        cells = []
        for noise in NOISES:
            found = list(ratios(n, r, share, shared, noise, 12 if n <= 500 else 4, dtype))
            cells.append(f"{np.median(found):.2f} ({max(found):.2f})" if found else "–")
        kind = f"{share:.0%}" + " shared" * shared + " complex" * (dtype is complex)
        print(f"| {n} | {r} | {kind} | {' | '.join(cells)} |", flush=True)


def sparse():
    """Our sin θ over the exact SVD's: median (worst)."""
    sizes = [
        (100, 1, 0.1),
        (100, 3, 0.1),
        (100, 10, 0.1),
        (500, 5, 0.02),
        (500, 10, 0.02),
        (500, 10, 0.1),
        (2000, 10, 0.1),
    ]
    cases = [(*size, shared, float) for shared, size in product((False, True), [*sizes, (10_000, 10, 0.02)])]
    table([*cases, (100, 10, 0.1, False, complex), (500, 5, 0.05, False, complex)])


def dense():
    """Our sin θ over the exact SVD's: median (worst)."""
    sizes = (8, 2), (16, 3), (32, 2), (64, 4), (100, 10), (500, 5), (2000, 10)
    table([(n, r, 1.0, False, float) for n, r in sizes] + [(64, 4, 1.0, False, complex)])


def moving():
    """Mean sin θ over the second half of the run, which for a jump is the time after it."""
    print("| Subspace | n | r | Non-zeros | Noise | Opit | Dense OPIT | FAPI | OPAST |\n" + "|---" * 9 + "|")
    for motion, (n, r, share), noise in product(
        ("turns", "jumps"), [(16, 3, 1), (100, 5, 1), (200, 5, 0.1)], (0.01, 0.3, 1)
    ):
        errors = np.mean(
            [list(reference.following_errors(Opit, seed, motion, n, r, share, noise)) for seed in range(4)],
            axis=0,
        )
        print(
            f"| {motion} | {n} | {r} | {share:.0%} | {noise} | {' | '.join(f'{e:.4f}' for e in errors)} |",
            flush=True,
        )


def endurance():
    """Memory and time at a million channels, and orthonormality after 10⁸ single-precision samples."""
    rng = np.random.default_rng(0)
    for n in 10**4, 10**5, 10**6:
        A, node, seconds = reference.mixing(rng, n, 10, 0.02, dtype=np.float32), Opit(10, window=8), []
        for _ in range(25):
            x = reference.observe(rng, A, 8, 0.1)
            began = time.process_time()
            node.update(x)
            seconds.append(time.process_time() - began)
        basis, peak = node.basis, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
        each, error = np.median(seconds) / n * 1e9, reference.sin_theta(A, basis)
        print(f"n={n}: {each:.0f} ns a channel and block, peak {peak:.0f} MB, sin θ {error:.2g}")
    x = reference.observe(rng, reference.mixing(rng, 8, 2, dtype=np.complex64), 10**6, 0.1)
    node = Opit(2)
    for _ in range(100):
        node.update(x)
    print(f"‖UᴴU − I‖ = {np.linalg.norm(node.basis.conj().T @ node.basis - np.eye(2), 2):.1e}")


if __name__ == "__main__":
    threadpool_limits(1)
    studies = {study.__name__: study for study in (endurance, sparse, dense, moving)}
    for name in sys.argv[1:] or studies:
        print(f"\n{name}: {studies[name].__doc__}\n")
        studies[name]()
