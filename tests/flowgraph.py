"""Runs scripts under the system's Python, which is the one that has GNU Radio."""

import subprocess
from pathlib import Path

import pytest


@pytest.fixture
def flowgraph():
    """Starts a script, which is killed when the test ends."""
    if not Path("/usr/lib/python3/dist-packages/gnuradio/zeromq").is_dir():
        pytest.skip("needs Debian's package gnuradio")
    started = []

    def start(*arguments):
        command = ["/usr/bin/python3", *arguments]
        started.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()
