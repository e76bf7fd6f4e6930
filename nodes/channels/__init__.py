"""The state of the hardware: levels, faults and calibration."""

from .levels import Levels

__all__ = ["Levels"]
