import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from flowgraph import flowgraph  # noqa: F401 (a fixture)
from pythonosc.osc_packet import OscPacket

from mainlobe.drivers import read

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


@pytest.mark.parametrize("placement", ["threads", "processes"])
def test_a_pipeline_file_sends_samples_in_gnu_radios_framing(cli, placement):
    data = np.arange(600, dtype=np.complex64)
    data.tofile("g001_868M_1k.cf32")
    sink = 'type = "GnuRadioSink"\nendpoint = "ipc://out"\nsocket = "push"\ntags = true'
    Path("p.toml").write_text(f'source = "g001_868M_1k.cf32"\n[nodes.out]\n{sink}')
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(read, "gnuradio:ipc://out", pull=True, tags=True, seconds=0.6)
        assert cli("run p.toml --placement", placement).status == 0
    clip = reading.result()
    assert (clip.rate, clip.carrier, clip.data[:, 0].tolist()) == (1e3, 868e6, data.tolist())
