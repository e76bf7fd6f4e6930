"""The outside world: sound cards, files, tables, geometry and the simulator."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .options import SourceOptions

if TYPE_CHECKING:
    from .beam_files import SaveBeams
    from .clip import Clip, read
    from .geometry import read_array
    from .gnuradio_sink import GnuRadioSink
    from .osc import OscSink
    from .presets import PRESETS, Array
    from .publishing import Publish, Send, Subscribe
    from .remote import Remote
    from .simulator import Emitter, Simulator
    from .soundcard import Device, list_devices
    from .sources import open_source
    from .writers import Save, open_writer

__all__ = [
    "PRESETS",
    "Array",
    "Clip",
    "Device",
    "Emitter",
    "GnuRadioSink",
    "OscSink",
    "Publish",
    "Remote",
    "Save",
    "SaveBeams",
    "Send",
    "Simulator",
    "SourceOptions",
    "Subscribe",
    "list_devices",
    "open_source",
    "open_writer",
    "read",
    "read_array",
]

# Each name's module loads on first use, so that `--help` needs no NumPy.
_HOMES = {
    "Array": "presets",
    "Clip": "clip",
    "Device": "soundcard",
    "GnuRadioSink": "gnuradio_sink",
    "OscSink": "osc",
    "PRESETS": "presets",
    "list_devices": "soundcard",
    "open_source": "sources",
    "Save": "writers",
    "SaveBeams": "beam_files",
    **dict.fromkeys(("Publish", "Send", "Subscribe"), "publishing"),
    **dict.fromkeys(("Emitter", "Simulator"), "simulator"),
    "Remote": "remote",
    "open_writer": "writers",
    "read": "clip",
    "read_array": "geometry",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
