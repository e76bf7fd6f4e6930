"""Who is who among the sources, and what each one sends."""

from .beams import Beams
from .node import Tracks

__all__ = ["Beams", "Tracks"]
