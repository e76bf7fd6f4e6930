"""Spectral lines from some of the samples."""

from .convex import Completion, complete_hankel, emac
from .fill import Fill
from .node import Lines
from .recover import LineFollower, recover_lines
from .result import LineSpectrum
from .theory import Certificate, Incoherence, dual_certificate, incoherence
from .waves import Waves

__all__ = [
    "Certificate",
    "Completion",
    "Fill",
    "Incoherence",
    "LineFollower",
    "LineSpectrum",
    "Lines",
    "Waves",
    "complete_hankel",
    "dual_certificate",
    "emac",
    "incoherence",
    "recover_lines",
]
