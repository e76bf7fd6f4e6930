"""Spectral lines from some of the samples."""

from .convex import Completion, emac

__all__ = ["Completion", "emac"]
