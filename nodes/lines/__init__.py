"""Spectral lines from some of the samples."""

from .convex import Completion, emac
from .node import Lines
from .recover import recover_lines
from .result import LineSpectrum

__all__ = ["Completion", "LineSpectrum", "Lines", "emac", "recover_lines"]
