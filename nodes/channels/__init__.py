"""The state of the hardware: levels, faults and calibration."""

from .calibration import Calibration
from .health import Health
from .levels import Levels
from .offsets import Offsets

__all__ = ["Calibration", "Health", "Levels", "Offsets"]
