"""Spectral lines from some of the samples."""

from .convex import Completion, emac
from .node import Lines
from .recover import LineSpectrum, recover_lines

__all__ = ["Completion", "LineSpectrum", "Lines", "emac", "recover_lines"]
