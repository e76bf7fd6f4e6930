"""The projections Uᴴx, in which the lines that the channels share have the array's gain."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Annotated

import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from ...pipeline import Field, InputError, Message, Node, Stream
from ..window import Window


class Project(Node):
    """A subspace and its samples → blocks of Uᴴx for Lines, with a channel for each vector of the basis.

    A basis that changed within a block would smear its lines, so each block takes just one: the first that
    is reported at or after its end. Where sensors are missing, the rest are fitted by least squares.
    """

    size: Annotated[int, Meta(ge=1, description="Samples in a block.")] = 1024
    hop: Annotated[int, Meta(ge=1, le=2**40)] | None = None
    """Samples from one block to the next; by default `size`."""

    def prepare(self, stream: Stream) -> Stream:
        stream.expect("subspace")
        basis = stream.fields["basis"]
        if len(self.inputs) != 2 or len(basis.shape) != 2 or basis.shape[0] != self.inputs[1].channels:
            raise InputError("its inputs must be a narrowband subspace, then the samples that it came from")
        self._window = Window(self.size, self.hop)
        blocks, rank = self._window.connect(self.inputs[1]), basis.shape[1]
        assert blocks is not None
        self._dtype = np.result_type(basis.dtype, blocks.fields["data"].dtype)
        self._bases: deque[tuple[int, np.ndarray]] = deque()
        self._blocks: deque[tuple[int, np.ndarray]] = deque()
        self.lag = self.size
        fields = blocks.fields | {"data": Field.of(self._dtype, self.size, rank)}
        self._output = replace(blocks, fields=fields, channels=rank, positions=None)
        return self._output

    def process(self, message: Message) -> Iterable[Message]:
        if message.stream.kind == "subspace":
            self._bases.extend(zip(message["sample"].tolist(), message["basis"], strict=True))
        else:
            for blocks in self._window(message):
                self._blocks.extend(zip(blocks["sample"].tolist(), blocks["data"].copy(), strict=True))
        return self._ready(self._bases[-1][0] if self._bases else -1)

    def flush(self) -> Iterable[Message]:
        return self._ready(np.inf if self._bases else -1)

    def _ready(self, reached: float) -> Iterator[Message]:
        while self._blocks and self._blocks[0][0] + self.size <= reached:
            start, block = self._blocks.popleft()
            while len(self._bases) > 1 and self._bases[0][0] < start + self.size:
                self._bases.popleft()
            data = _projected(block, self._bases[0][1]).astype(self._dtype)
            yield Message(self._output, start, self.size, {"data": data[None], "sample": np.array([start])})


def _projected(block: np.ndarray, basis: np.ndarray) -> np.ndarray:
    if (seen := np.isfinite(block)).all():
        return block @ basis.conj()
    out = np.full((len(block), basis.shape[1]), np.nan, np.result_type(block, basis))
    patterns, which = np.unique(seen, axis=0, return_inverse=True)
    for index, pattern in enumerate(patterns):
        # A vector that lies mostly on the missing sensors would come out as noise.
        if pattern.sum() >= basis.shape[1] and np.linalg.svd(basis[pattern], compute_uv=False)[-1] > 0.2:
            rows = which.ravel() == index
            out[rows] = block[rows][:, pattern] @ np.linalg.pinv(basis[pattern]).T
    return out
