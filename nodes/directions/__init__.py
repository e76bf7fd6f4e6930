"""Where the waves come from."""

from .geometry import unit_vectors
from .node import Directions

__all__ = ["Directions", "unit_vectors"]
