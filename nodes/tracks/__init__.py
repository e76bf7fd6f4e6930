"""Who is who among the sources, and what each one sends."""

from .node import Tracks

__all__ = ["Tracks"]
