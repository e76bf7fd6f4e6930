"""The HDF5 format: write, read, recover."""

from .recorder import Recorder
from .recording import Recording, is_recording

__all__ = ["Recorder", "Recording", "is_recording"]
