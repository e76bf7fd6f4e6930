"""The demo's page in Chromium at 1920 × 1080: how often it paints, how old its data is, and its memory.

    python benchmarks/live_page.py [SECONDS]

An update counts when the compass has painted a report that it had not painted before. Its age runs
from the capture of the report's last sample until the browser has finished that frame.
"""

import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from browsing import PROJECTOR, Command, chromium

WATCH = """() => {
    const page = Bokeh.documents[0], beat = page.get_model_by_name("beat");
    let last;
    window.ages = [];
    Bokeh.index.find_one(page.get_model_by_name("compass")).repainted.connect(() => {
        const captured = beat.tags[5], frame = new MessageChannel();  // a message comes after the frame
        if (captured === last) return;
        last = captured;
        frame.port1.onmessage = () => (ages.push(Date.now() - 1000 * captured), frame.port1.close());
        frame.port2.postMessage(0);
    });
}"""
HAS_LINES = "() => Bokeh.documents[0].get_model_by_name('spectrum').renderers[1].data_source.get_length()"
WARM_UP_SECONDS = 20  # the page's history fills in this time


def use(processes):
    """Resident megabytes, in which each process counts its shared pages, and seconds of CPU."""
    total = np.zeros(2)
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss / 1e6, sum(process.cpu_times()[:2])
    return total


def main(seconds):
    with Command("demo", "--figures", keep_output=False) as demo, chromium() as browser:
        page, errors = browser.new_page(viewport=PROJECTOR), []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(demo.url)
        page.wait_for_selector("#state.running", timeout=300_000)
        page.wait_for_function(HAS_LINES, timeout=300_000, polling=500)
        page.evaluate(WATCH)
        page.wait_for_timeout(1000 * WARM_UP_SECONDS)
        groups = {
            "run": [psutil.Process(demo.process.pid)],
            "server": demo.children,
            "browser": [p for p in psutil.Process().children(recursive=True) if "chrom" in p.name()],
        }

        def look():
            ages, signal = page.evaluate(
                "[ages.splice(0), Bokeh.documents[0].get_model_by_name('beat').tags[2]]"
            )
            return time.monotonic(), ages, signal, np.array([use(group) for group in groups.values()])

        heads = [
            "time s",
            "painted/s",
            "age p50",
            "p99 ms",
            *(f"{g} {u}" for u in ("MB", "CPU") for g in groups),
        ]
        print("".join(f"{head:>12}" for head in heads))
        looks, steps = [look()], min(max(round(seconds / 10), 1), 20)
        for _ in range(steps):
            page.wait_for_timeout(1000 * seconds / steps)
            looks.append(look())
            (before, _, _, used), (now, ages, _, uses) = looks[-2:]
            row = [now - looks[0][0], len(ages) / (now - before), *np.percentile(ages or [np.nan], [50, 99])]
            loads = (uses - used)[:, 1] / (now - before)
            print(
                "".join(f"{v:12.1f}" for v in [*row, *uses[:, 0]]) + "".join(f"{v:12.0%}" for v in loads),
                flush=True,
            )

    elapsed, ages = looks[-1][0] - looks[0][0], np.concatenate([ages for _, ages, *_ in looks[1:]])
    p50, p95, p99 = np.percentile(ages, [50, 95, 99])
    print(f"Painted {len(ages) / elapsed:.1f} updates a second, with {len(errors)} script errors.")
    print(
        f"Age in ms: median {p50:.0f}, p95 {p95:.0f}, p99 {p99:.0f}; {np.mean(ages <= 100):.1%} within 100."
    )
    skipped = [line.strip() for line in demo.err if "fell behind" in line] or ["Nothing was skipped."]
    print(f"The demo played {looks[-1][2] - looks[0][2]:.1f} s of signal in {elapsed:.1f} s.", *skipped)
    times, sizes = zip(*((when, uses[:, 0]) for when, _, _, uses in looks[len(looks) // 2 :]), strict=True)
    if len(times) > 2:
        slopes = 60 * np.polyfit(np.array(times) - times[0], sizes, 1)[0]
        print(
            "MB a minute over the second half:",
            ", ".join(f"{g} {s:+.2f}" for g, s in zip(groups, slopes, strict=True)),
        )


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 60)
