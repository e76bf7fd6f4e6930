"""Messages, nodes, and the graph that runs them. Knows no signal processing."""

from .errors import InputError, NodeError
from .message import Field, Message, Stream, as_floats, as_samples, read_only
from .node import Node, Source

__all__ = [
    "Field",
    "InputError",
    "Message",
    "Node",
    "NodeError",
    "Source",
    "Stream",
    "as_floats",
    "as_samples",
    "read_only",
]
