"""One browser's page."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from bokeh.document import Document
from bokeh.models import CustomJS, Spacer

from ..figures.board import Board, choose, template
from ..figures.history import History
from ..figures.panel import DARK
from .protocol import Order, Plan, Status
from .widgets import Widget

_IN_FLIGHT = 2  # updates that a browser may be behind by. Beyond that it misses some, and so never lags
_PANELS = 2  # drawn in one update: the compass, and the one of the others that has waited longest
_BEAT_SECONDS, _STALE_SECONDS = 0.2, 2.0


@dataclass
class Scene:
    """What all the pages show."""

    order: Callable[[Order], None]
    plan: Plan = field(default_factory=lambda: Plan("mainlobe", "", ""))
    status: Status = field(default_factory=Status)
    history: History = field(default_factory=lambda: History({}, whole=False))
    heard: float | None = None  # time.monotonic() of the latest data

    @property
    def layout(self) -> tuple[object, ...]:
        """A page that was made for another must load again."""
        return self.plan, choose(self.history)


class Page:
    def __init__(self, document: Document, scene: Scene) -> None:
        self._document, self._scene, self._layout = document, scene, scene.layout
        self._board = Board(scene.history, DARK)
        self._board.draw()
        self._widgets = [Widget(control, scene.order, DARK) for control in scene.plan.controls]
        for widget in self._widgets:
            widget.follow(scene.status.values)
        # Their tags carry the header's words to the browser, and back the number of the update it painted.
        self._beat, self._painted = Spacer(name="beat", visible=False), Spacer(visible=False)
        self._sent, self._sent_at, self._woken = 0, 0.0, False

        models = [panel.plot for panel in self._board.everything] + [widget.model for widget in self._widgets]
        for model in (*models, self._beat, self._painted):
            document.add_root(model)
        document.title, document.template = scene.plan.title, template("view/page.html")
        document.template_variables.update(
            self._board.variables,
            story=scene.plan.story,
            widgets=self._widgets,
            unseen=[self._beat, self._painted],
        )
        document.config.update(reconnect_session=False, notify_connection_status=False)
        script = Path(__file__).with_name("page.js").read_text("utf-8")
        document.js_on_event(
            "document_ready", CustomJS(args={"beat": self._beat, "painted": self._painted}, code=script)
        )

    @property
    def is_watched(self) -> bool:
        return bool(
            self._is_connected
            and self._painted.tags
            and self._layout[0] is self._scene.plan
            and self._scene.status.state != "starting"
        )

    def wake(self) -> None:
        """Update soon, if the browser is keeping up."""
        ready = self._is_connected and self._painted.tags and self._sent - self._painted.tags[0] < _IN_FLIGHT
        if ready and not self._woken:
            self._woken = True
            self._document.add_next_tick_callback(self._update)

    @property
    def _is_connected(self) -> bool:
        session = getattr(self._document.session_context, "session", None)
        return bool(session and session.connection_count)

    def _update(self) -> None:
        self._woken, scene, now = False, self._scene, time.monotonic()
        current = self._layout == scene.layout
        self._document.hold("combine")
        try:
            for widget in self._widgets:
                widget.follow(scene.status.values)
            drew = current and self._board.draw(_PANELS if scene.status.state == "running" else None)
            if drew or now - self._sent_at > _BEAT_SECONDS:
                self._sent, self._sent_at = self._sent + 1, now
                silence = 0 if scene.heard is None else now - scene.heard
                stale = scene.status.state == "running" and silence > _STALE_SECONDS
                state = "outdated" if not current else "stale" if stale else scene.status.state
                captured = scene.history.latest.get("directions", {}).get("captured", [0.0])[0]
                self._beat.tags = [
                    self._sent,
                    state,
                    scene.status.seconds,
                    silence,
                    scene.status.note,
                    float(captured),
                ]
        finally:
            self._document.unhold()
