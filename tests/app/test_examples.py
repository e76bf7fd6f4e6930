import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from parts import Ramp, ramp

from mainlobe.drivers import Send
from mainlobe.pipeline import Pipeline

EXAMPLES = Path(__file__).parents[2] / "examples"


def printed(name, *arguments):
    return subprocess.check_output([sys.executable, EXAMPLES / name, *arguments], text=True).splitlines()


def test_the_notebook_loop_finds_its_emitters():
    np.testing.assert_allclose(
        np.loadtxt(printed("notebook_loop.py")), [[0.5, 60, 115], [1, 60, 115]], atol=0.2
    )


def test_the_custom_node_runs_without_a_graph():
    assert printed("custom_node.py") == ["1.0 nan -1.0"]


def test_the_pipeline_file_finds_the_demos_emitters(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    demo = cli("demo --no-browser --seconds 2 --record scene.h5 --json").records[-1]["sources"]
    found = cli("run pipeline.toml --json").records[-1]["sources"]
    np.testing.assert_allclose(sorted(s["azimuth"] for s in found), sorted(s["truth"] for s in demo), atol=1)


@pytest.mark.parametrize("size", [3, 5000])  # in one frame, and in several
def test_the_bare_client_reads_every_sample(size):
    send = Send("*")
    with Pipeline(Ramp(4 * size, size), send).start():
        lines = [line.split(maxsplit=3) for line in printed("client.py", send.address)]
    assert [line[:3] for line in lines] == [["source", str(k * size), "data"] for k in range(4)]
    np.testing.assert_array_equal(np.concatenate([json.loads(line[3]) for line in lines]), ramp(0, 4 * size))
