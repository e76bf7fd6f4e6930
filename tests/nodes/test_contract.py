"""One harness for every node: each chain ends in the node under test."""

import copy
import runpy
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from numba.core import event

from mainlobe import nodes
from mainlobe.nodes import Spectrum, Window
from mainlobe.pipeline import Field, Message, Node

RATE, CHANNELS, LENGTH = 8000.0, 6, 1500
DTYPES = [np.float32, np.float64, np.complex64, np.complex128]


class Joined(Node):
    """A node with two inputs as a chain's last: `front`'s output, and the samples that `front` is fed."""

    def __init__(self, front, node):
        self.front, self.node = front, node

    def prepare(self, stream):
        result = stream
        for node in self.front:
            result = node.connect(result)
        return self.node.connect(result, self._samples(Message(stream, 0, 0, {})).stream)

    def process(self, message):
        return self._through([message], flush=False) + self.node(self._samples(message))

    def flush(self):
        return [*self._through([], flush=True), *self.node.drain()]

    def _samples(self, message):
        """With a simulator's truth beside them."""
        stream = message.stream.derive("samples", message.stream.fields | {"truth": Field.of(np.float32, 2)})
        truth = np.tile(np.float32([60, 107]), (message.count, 1))
        return Message(stream, message.start, message.count, {**message.arrays, "truth": truth})

    def _through(self, messages, flush):
        for node in self.front:
            messages = [out for m in messages for out in node(m)] + list(node.drain() if flush else ())
        return [out for m in messages for out in self.node(m)]


def directions():
    bins = [Window(64, hop=32, taper="hann"), Spectrum(band=(300, 2100))]
    return [*bins, nodes.Covariance(beta=0.6, interval=0), nodes.Opit(1), nodes.Directions(interval=0.02)]


CHAINS = {
    "score": lambda: [Joined(directions(), nodes.Score())],
    "window": lambda: [Window(8)],
    "window-overlap": lambda: [Window(50, hop=20, taper="hann", pad=True)],
    "window-sparse": lambda: [Window(5, hop=12)],
    "spectrum": lambda: [Window(64, hop=32, taper="hann"), Spectrum(band=(300, 3000))],
}
for path in sorted(Path(__file__).parent.glob("*/chains.py")):  # each family of nodes lists its own
    CHAINS |= runpy.run_path(str(path), {"Joined": Joined})["CHAINS"]

every_chain = pytest.mark.parametrize("name", CHAINS)
every_dtype = pytest.mark.parametrize("dtype", DTYPES)


def scene(dtype):
    """Two tones from two directions on a line of sensors, in noise."""
    rng = np.random.default_rng(0)
    t, p = np.arange(LENGTH)[:, None] / RATE, 0.08 * np.arange(CHANNELS)
    x = sum(np.exp(2j * np.pi * f * (t + p * u / 343)) for f, u in [(1100, 0.5), (1730, -0.3)])
    x = x + 0.05 * (rng.normal(size=x.shape) + 1j * rng.normal(size=x.shape))
    return (x if np.dtype(dtype).kind == "c" else x.real).astype(dtype)


def message(x):
    positions = [(0.08 * k, 0, 0) for k in range(CHANNELS)]
    return Message.of_samples(x, RATE, positions=positions, carrier=1.8e9 if np.iscomplexobj(x) else None)


def run(chain, messages):
    for node in chain:
        messages = node.run(messages)
    return list(messages)


def joined(messages):
    return {name: np.concatenate([m[name] for m in messages]) for name in messages[0].arrays}


def assert_same(got, expected):
    got, expected = joined(got), joined(expected)
    assert got.keys() == expected.keys()
    for name in expected:
        np.testing.assert_array_equal(got[name], expected[name], err_msg=name)


def pieces(whole, edges):
    return [whole.cut(a, b) for a, b in pairwise([0, *edges, whole.stop])]


def test_every_node_is_in_the_harness():
    public = {cls for cls in vars(nodes).values() if isinstance(cls, type) and issubclass(cls, Node)}
    assert public == {type(getattr(last := make()[-1], "node", last)) for make in CHAINS.values()}


@every_chain
@every_dtype
def test_any_chunking_gives_the_same_bits(name, dtype):
    x = scene(dtype)
    x[200:203, 1] = np.nan
    whole = message(x)
    lost = [(600, 602), (900, 1100)]

    def with_gaps(edges):
        kept = pieces(whole, sorted([*edges, *np.ravel(lost).tolist()]))
        return [m for m in kept if not any(a <= m.start < b for a, b in lost)]

    expected = run(CHAINS[name](), with_gaps([]))
    random = np.random.default_rng(1).integers(0, LENGTH, 25).tolist()
    for edges in (range(1, LENGTH), range(7, LENGTH, 7), random + random[:3]):
        assert_same(run(CHAINS[name](), with_gaps(edges)), expected)


@every_chain
@every_dtype
def test_output_is_as_described_and_nothing_compiles_once_prepared(name, dtype):
    whole, chain = message(scene(dtype)), CHAINS[name]()
    stream = whole.stream
    for node in chain:
        stream = node.connect(stream)
    with event.install_recorder("numba:compiler_lock") as compiled:
        outputs = run(chain, pieces(whole, [1, 700]))
    assert not compiled.buffer
    assert outputs
    assert [m.stop for m in outputs] == sorted(m.stop for m in outputs)
    for output in outputs:
        assert output.stream == stream
        assert output.arrays.keys() == stream.fields.keys()
        for key, field in stream.fields.items():
            assert (output[key].dtype, output[key].shape[1:]) == (field.dtype, field.shape), key


@every_chain
def test_input_and_earlier_output_stay_untouched(name):
    *before, node = CHAINS[name]()
    inputs = run(before, pieces(message(scene(np.complex64)), [400, 800]))
    seen = [(m, joined([m])) for m in inputs]
    seen += [(m, joined([m])) for m in node.run(inputs)]
    for m, arrays in seen:
        np.testing.assert_equal(dict(m.arrays), arrays)


@every_chain
def test_a_copy_made_mid_stream_goes_on_alike(name):
    *before, node = CHAINS[name]()
    first, *rest = run(before, pieces(message(scene(np.complex64)), [400, 800]))
    node(first)
    assert_same(list(copy.deepcopy(node).run(rest)), list(node.run(rest)))


@every_chain
@every_dtype
def test_empty_input_gives_nothing(name, dtype):
    assert run(CHAINS[name](), [message(scene(dtype)[:0])]) == []


@every_chain
@every_dtype
@pytest.mark.parametrize("value", [0, np.nan, np.inf])
def test_silence_and_lost_samples_are_survived(name, dtype, value):
    x = scene(dtype)
    dead = np.full_like(x, value)
    assert run(CHAINS[name](), [message(dead)])
    last = run(
        CHAINS[name](), pieces(message(np.concatenate([dead, x, dead[:40], x])), [LENGTH, 2 * LENGTH + 900])
    )[-1]
    healthy = run(CHAINS[name](), [message(x)])[-1]
    for key, array in last.arrays.items():
        assert len(array) or not len(healthy[key]), key
        if np.isfinite(healthy[key]).all() and last.stream.kind not in ("samples", "blocks"):
            assert np.isfinite(array).all(), key
