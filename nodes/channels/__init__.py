"""The state of the hardware: levels, faults and calibration."""

from .calibration import Calibration
from .health import Health
from .levels import Levels

__all__ = ["Calibration", "Health", "Levels"]
