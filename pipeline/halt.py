"""How the threads of a run learn that it is over."""

import math
import time

WAKE_MS = 100  # nothing waits longer than this without a look at the run's state


class Halted(Exception):
    """Unwinds a thread that must give up."""


class Halt:
    """`stopping` ends the sources, so that the rest drains. Past `deadline`, all give up."""

    def __init__(self) -> None:
        self.stopping = False
        self.deadline = math.inf
        self.error: BaseException | None = None

    def stop(self, grace: float = math.inf, error: BaseException | None = None) -> None:
        self.error = self.error or error
        self.deadline = min(self.deadline, time.monotonic() + grace)
        self.stopping = True

    @property
    def overdue(self) -> float:
        """Seconds past the deadline; negative before it."""
        return time.monotonic() - self.deadline

    def check(self) -> None:
        if self.stopping and self.overdue >= 0:
            raise Halted
