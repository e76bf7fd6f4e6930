"""Spectral lines, window by window."""

from collections.abc import Iterator

import numpy as np

from ...pipeline import Field, Message, Node, Stream
from .recover import Method, recover_lines


class Lines(Node):
    """Blocks → lines: one message a block, one row a line, strongest first. Channels share their poles."""

    method: Method = "auto"
    """The solver, as in `recover_lines`."""

    def prepare(self, stream: Stream) -> Stream:
        stream.expect("blocks")
        fields: dict[str, Field] = dict.fromkeys(("frequency", "frequency_std", "damping"), Field.of(float))
        fields |= dict.fromkeys(("amplitude", "phase"), Field.of(float, stream.channels))
        self._output = stream.derive("lines", fields)
        return self._output

    def process(self, message: Message) -> Iterator[Message]:
        for start, block in zip(message["sample"].tolist(), message["data"], strict=True):
            block = block if np.isfinite(block).any() else np.zeros_like(block)
            found = recover_lines(block, message.stream.rate, self.method, channels=True)
            yield Message(
                self._output, start, len(block), {k: getattr(found, k) for k in self._output.fields}
            )
