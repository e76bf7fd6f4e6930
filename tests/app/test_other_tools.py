import socket
from pathlib import Path

import numpy as np
import pytest
from flowgraph import flowgraph  # noqa: F401 (a fixture)
from pythonosc.osc_packet import OscPacket

EXAMPLE = Path(__file__).parents[2] / "examples" / "gnuradio_flowgraph.py"


def test_the_example_flowgraph_is_located(cli, flowgraph):  # noqa: F811
    spec = flowgraph(EXAMPLE, "tcp://127.0.0.1:*").stdout.readline()
    outcome = cli(
        "locate", spec, "--tags --interleaved 5 --array circle:5:0.2 --seconds 0.5 --summary --json"
    )
    (record,) = outcome.records
    assert [source["azimuth"] for source in record["sources"]] == pytest.approx([70], abs=0.3)


def test_osc_carries_what_is_printed(cli):
    np.save("tone.npy", np.cos(0.7 * np.arange(64)))
    with socket.socket(type=socket.SOCK_DGRAM) as display:
        display.bind(("127.0.0.1", 0))
        display.settimeout(10)
        sink = f'[nodes.osc]\ntype = "OscSink"\nport = {display.getsockname()[1]}\n'
        Path("p.toml").write_text(cli("lines tone.npy --rate 100 --toml").out + sink)
        (record,) = cli("run p.toml --json").records
        heard = {
            each.message.address: each.message.params for each in OscPacket(display.recv(2**16)).messages
        }
    assert heard["/mainlobe/lines/time"] == [record["time"]]
    assert heard["/mainlobe/lines/frequency"] == pytest.approx([70 / (2 * np.pi)])
