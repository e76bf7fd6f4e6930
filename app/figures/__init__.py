"""Each figure, written once for the live page, saved reports and notebooks.

messages → `Digest` (what is worth drawing) → `History` (what is kept of it) → `Board` (the panels)
"""

from .report import Report

__all__ = ["Report"]
