"""A control as the browser shows it."""

import time
from collections.abc import Callable, Mapping
from typing import Any

from bokeh.models import CheckboxButtonGroup, CustomJSTickFormatter, RangeSlider, Slider, Toggle

from ..figures.panel import Look
from .protocol import Control, Order

_ORDER_SECONDS = 0.15  # between the orders of a slider that is being dragged
_HELD_SECONDS = 1.0  # after a touch, in which the run does not move a control
_SLIDERS: dict[str, Any] = {"slider": (Slider, 0), "range": (RangeSlider, (0, 1))}
_STYLE = """
:host { font: 1rem system-ui, sans-serif; color: var(--dim); margin: 0; }
.bk-input-group { padding: 0 0.2rem; }
.bk-slider-value { color: var(--ink); }
.bk-slider-title { white-space: nowrap; overflow: hidden; }
.noUi-target { border: 0; box-shadow: none; background: var(--rule); }
.noUi-handle { border: 0; box-shadow: none; background: var(--ink); }
.bk-btn, .bk-btn:hover { color: var(--ink); background: var(--rule); border-color: var(--card); }
.bk-btn { font: inherit; padding: 0.25rem 0; }
.bk-btn:hover { filter: brightness(1.25); }
.bk-btn-group > .bk-btn { flex: 1 1 0; }
.bk-btn.bk-active { color: var(--paper); background: var(--%s); border-color: var(--card); font-weight: 600; }
"""


class Widget:
    """Sends an order when it is worked, and otherwise shows the run's value, so that all pages agree."""

    model: Any

    def __init__(self, control: Control, order: Callable[[Order], None], look: Look) -> None:
        self.control, self._order = control, order
        self._touched = self._ordered = -_HELD_SECONDS
        self._pending: list[int] | None = None
        self._shown: list[int] | None = None
        labels = control.labels
        if control.form == "toggle":
            self.model = Toggle(label=labels[0])
        elif control.form == "checks":
            self.model = CheckboxButtonGroup(labels=labels)
        else:
            kind, value = _SLIDERS[control.form]
            names = CustomJSTickFormatter(args={"labels": labels}, code="return labels[Math.round(tick)]")
            self.model = kind(
                start=0, end=max(len(labels) - 1, 1), value=value, title=control.title, format=names
            )
            self.model.update(bar_color=look.data, tooltips=False)
        self._attribute = "active" if control.form in ("toggle", "checks") else "value"
        style = _STYLE % ("ink" if control.name == "pause" else "fault")
        self.model.update(sizing_mode="stretch_width", stylesheets=[style])
        self.model.on_change(self._attribute, self._worked)

    def follow(self, values: Mapping[str, list[int]]) -> None:
        self._send()
        value = values.get(self.control.name)
        if value is not None and time.monotonic() - self._touched > _HELD_SECONDS and value != self._value:
            forms = {"toggle": bool(sum(value)), "slider": sum(value), "range": tuple(value), "checks": value}
            self._shown = value
            setattr(self.model, self._attribute, forms[self.control.form])
        if self.control.form == "toggle":
            self.model.label = self.control.labels[self.model.active]

    @property
    def _value(self) -> list[int]:
        value = getattr(self.model, self._attribute)
        places = value if isinstance(value, list | tuple) else [value]
        return sorted(min(max(round(place), 0), len(self.control.labels) - 1) for place in places)

    def _worked(self, attr: str, old: Any, new: Any) -> None:
        shown, self._shown = self._shown, None
        if self._value != shown:  # else it was `follow` that moved it
            self._pending, self._touched = self._value, time.monotonic()
            self._send()

    def _send(self) -> None:
        if self._pending is not None and time.monotonic() - self._ordered > _ORDER_SECONDS:
            self._order(Order(self.control.name, self._pending))
            self._pending, self._ordered = None, time.monotonic()
