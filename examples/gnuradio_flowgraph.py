"""A GNU Radio flowgraph that feeds mainlobe: five antennas on a circle hear a transmitter at 70°.

Run it with the Python that has GNU Radio, and mainlobe in another terminal:

    /usr/bin/python3 examples/gnuradio_flowgraph.py
    mainlobe locate gnuradio:tcp://127.0.0.1:5555 --tags --interleaved 5 --array circle:5:0.2

With a real receiver, connect its channels to `vectors` in place of the simulated ones.
"""

import sys

import numpy as np
import pmt
from gnuradio import analog, blocks, gr, zeromq

RATE, CARRIER, AZIMUTH = 250e3, 433.92e6, 70.0
ANTENNAS, RADIUS = 5, 0.2

graph = gr.top_block()
vectors = blocks.streams_to_vector(gr.sizeof_gr_complex, ANTENNAS)
address = sys.argv[1] if len(sys.argv) > 1 else "tcp://127.0.0.1:5555"
sink = zeromq.pub_sink(gr.sizeof_gr_complex, ANTENNAS, address, pass_tags=True)
graph.connect(vectors, sink)

# A tenth of a second of a tone. Its tags repeat with it, so mainlobe can join at any time.
facts = {"rx_rate": RATE, "rx_freq": CARRIER}
tags = [gr.python_to_tag((0, pmt.intern(key), pmt.from_double(x), pmt.PMT_F)) for key, x in facts.items()]
tone = np.exp(2j * np.pi * 10e3 * np.arange(RATE / 10) / RATE)
transmitter = blocks.throttle(gr.sizeof_gr_complex, RATE)
graph.connect(blocks.vector_source_c(tone, True, 1, tags), transmitter)

for k in range(ANTENNAS):
    lead = RADIUS * np.cos(np.radians(AZIMUTH - 360 * k / ANTENNAS))  # metres nearer to the transmitter
    path, antenna = blocks.multiply_const_cc(np.exp(2j * np.pi * CARRIER * lead / 299792458)), blocks.add_cc()
    graph.connect(transmitter, path, antenna, (vectors, k))
    graph.connect(analog.noise_source_c(analog.GR_GAUSSIAN, 0.5, k + 1), (antenna, 1))

print(f"gnuradio:{sink.last_endpoint()}", flush=True)
graph.run()
