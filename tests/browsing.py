"""Runs a command with its page, and opens that in Chromium. For tests and benchmarks."""

import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

import psutil
from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium")
PROJECTOR = {"width": 1920, "height": 1080}


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        quiet = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=quiet)
        yield browser
        browser.close()


def until(condition, seconds=120):
    """Wait for a true value, and give it."""
    end = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end, "it never came to pass"
        time.sleep(0.05)
    return value


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Command:
    """`mainlobe …` in a process of its own, which gets Ctrl-C at the end of a `with` block."""

    def __init__(self, *arguments, port=0, keep_output=True, **how):
        command = [
            sys.executable,
            "-m",
            "mainlobe.app",
            *map(str, arguments),
            "--no-browser",
            "--port",
            str(port),
        ]
        out = subprocess.PIPE if keep_output else subprocess.DEVNULL
        self.process = subprocess.Popen(command, stdout=out, stderr=subprocess.PIPE, text=True, **how)
        self.out, self.err = [], []
        pipes = [(self.out, self.process.stdout)] * keep_output + [(self.err, self.process.stderr)]
        self._readers = [threading.Thread(target=lines.extend, args=(pipe,)) for lines, pipe in pipes]
        for reader in self._readers:
            reader.start()

    @property
    def url(self):
        until(lambda: "http://" in "".join(self.err) or not self._readers[-1].is_alive())
        found = re.search(r"http://\S+", "".join(self.err))
        assert found, self.err
        return found[0]

    @property
    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def wait(self):
        status = self.process.wait(120)
        for reader in self._readers:
            reader.join(10)
        return status

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.process:
            self.process.send_signal(signal.SIGINT)
            try:
                self.wait()
            finally:
                self.process.kill()
