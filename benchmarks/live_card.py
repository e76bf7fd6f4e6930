"""A long live run, recorded and with the page open: python benchmarks/live_card.py [MINUTES]"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import psutil
from memory import megabytes
from playwright.sync_api import sync_playwright

from mainlobe.recordings import Recording

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from rig import Rig
from scenes import COMMAND, RING, talker

RATE = 16_000


def follow(process, lines):
    """Notes (clock − signal time) of each printed report."""
    for line in process.stdout:
        lines.append(time.monotonic() - json.loads(line)["time"])


def watch(process, minutes):
    url = next(match[0] for line in process.stderr if (match := re.search(r"http://\S+", line)))
    lags = []
    threading.Thread(target=follow, args=(process, lags), daemon=True).start()
    threading.Thread(
        target=lambda: sys.stderr.writelines(x for x in process.stderr if "Processed" not in x)
    ).start()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(url)
        print("| Minute | Memory of all its processes | Delay above the least so far |\n|---|---|---|")
        for tenth in range(1, 11):
            seen = len(lags)
            page.wait_for_timeout(5800 * minutes)
            used, delay = megabytes(psutil.Process(process.pid)), np.median(lags[seen:]) - min(lags)
            print(f"| {0.097 * tenth * minutes:.1f} | {used:.0f} MB | {1000 * delay:.0f} ms |", flush=True)
        process.wait()


def main(minutes=30):
    seconds = round(60 * float(minutes))
    sound = np.concatenate([talker(37 * k, 2, seed=k) for k in range(seconds // 2)])
    rig = Rig()
    with tempfile.TemporaryDirectory() as folder:
        options = (
            f"--rate {RATE} --array {RING} --seconds {seconds} --record run.h5 --view --no-browser --json"
        )
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        try:
            command = [*COMMAND, "locate", "mic:rig", *options.split()]
            with subprocess.Popen(command, cwd=folder, env=rig(sound, RATE), **pipes) as process:
                watch(process, float(minutes))
        finally:
            rig.close()
        recording = Recording(Path(folder, "run.h5"))
        same = sum(m.count * np.array_equal(m["data"], sound[m.start : m.stop]) for m in recording.messages())
        print(f"\n{same:,} of {len(sound):,} samples recorded bit for bit, {len(recording.skips)} skips")


if __name__ == "__main__":
    main(*sys.argv[1:])
