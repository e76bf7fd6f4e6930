"""Spectral lines from some of the samples."""

from .convex import Completion, emac
from .fill import Fill
from .node import Lines
from .projected import Project
from .recover import LineFollower, recover_lines
from .result import LineSpectrum
from .waves import Waves

__all__ = [
    "Completion",
    "Fill",
    "LineFollower",
    "LineSpectrum",
    "Lines",
    "Project",
    "Waves",
    "emac",
    "recover_lines",
]
