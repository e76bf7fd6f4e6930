"""How long the command takes to answer: python benchmarks/start_up.py"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

MAINLOBE = Path(sys.executable).with_name("mainlobe")
JOBS = [
    "--help",
    "info talk.wav",
    "locate talk.wav --array circle:4:0.032",
    "track talk.wav --rank 2",
    "lines talk.wav --channels 0 --seconds 0.1",
    "demo --no-browser --seconds 0.1",
]


def seconds(job, folder, cache):
    began = time.perf_counter()
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    subprocess.run([MAINLOBE, *job.split()], cwd=folder, env=environment, capture_output=True, check=True)
    return time.perf_counter() - began


if __name__ == "__main__":
    print("| Command | First time | After that |\n|---|---|---|")
    for job in JOBS:
        with tempfile.TemporaryDirectory() as folder:
            sound = np.sin(0.3 * np.arange(16_000))[:, None] + np.random.default_rng(0).normal(
                size=(16_000, 4)
            )
            soundfile.write(Path(folder, "talk.wav"), 0.1 * sound, 16_000)
            cold, *warm = (seconds(job, folder, f"{folder}/cache") for _ in range(6))
        print(f"| `{job}` | {cold:.2f} s | {np.median(warm):.2f} s |", flush=True)
