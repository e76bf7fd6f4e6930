"""Starts the page's server, talks to it, and ends it."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec

from ...pipeline import InputError
from .protocol import Audience, Order, Plan, Status


class Link:
    """The server ends when its input closes, so it never outlives this process."""

    def __init__(self, port: int | None, obey: Callable[[Order], None]) -> None:
        if port is not None and not 0 <= port <= 65535:
            raise InputError(f"--port must be from 0 to 65535, not {port}")
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", str(__package__), *([] if port is None else [str(port)])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # Bokeh's own settings could let other origins in, or fetch scripts from the network.
            env={name: value for name, value in os.environ.items() if not name.startswith("BOKEH_")},
            start_new_session=True,  # Ctrl-C is for the run, which then ends the server
        )
        assert self._process.stdin and self._process.stdout
        self._to, self._from = self._process.stdin, self._process.stdout
        self.ready, self.pages = threading.Event(), 0
        self.last_watched: float | None = None
        """time.monotonic() when a page was last open."""
        answer = self._from.readline().decode().strip()
        self._reader = threading.Thread(target=self._listen, args=(obey,), name="page orders", daemon=True)
        self._reader.start()
        if not answer.isdigit():
            self.close()
            raise InputError(f"the page cannot use port {port} ({answer}): choose another with --port")
        self.url = f"http://127.0.0.1:{answer}/"

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def tell(self, news: Plan | Status) -> None:
        """This waits for a server that has stalled, so it is for a thread that nothing else waits for."""
        with suppress(OSError, ValueError):  # the server has gone
            self._to.write(msgspec.json.encode(news) + b"\n")
            self._to.flush()

    def close(self) -> None:
        self._process.kill()  # it holds nothing that must be saved
        self._process.wait()
        self._reader.join()
        for pipe in (self._to, self._from):
            with suppress(OSError):
                pipe.close()

    def _listen(self, obey: Callable[[Order], None]) -> None:
        with suppress(msgspec.DecodeError):  # a line that the server's end cut short
            for line in self._from:
                if isinstance(news := msgspec.json.decode(line, type=Order | Audience), Order):
                    obey(news)
                else:
                    self.last_watched = time.monotonic() if news.pages or self.pages else self.last_watched
                    self.pages = news.pages
                    self.ready.set()
        self.pages = 0
        self.ready.set()
