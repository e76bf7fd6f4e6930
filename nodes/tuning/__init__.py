"""Finding a signal's band, and taking it out of a wide capture."""

from .bands import Bands
from .tuner import Tuner

__all__ = ["Bands", "Tuner"]
