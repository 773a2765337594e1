"""The app's threads, and stopping them."""

import threading
from collections.abc import Callable
from contextlib import suppress

from runner.progress import reporting

_PATIENCE = 10.0  # seconds that closing waits for a thread; all that they write is whole or not there


class Stopped(BaseException):
    """Ends a thread's work when the app closes. No handler of errors is meant to catch it."""


class Background:
    """Runs jobs in threads. A job calls `check` now and then."""

    def __init__(self) -> None:
        self._closing = threading.Event()
        self._threads: list[threading.Thread] = []

    def start(self, job: Callable[[], object]) -> None:
        """The job's progress bars don't show, since the page has its own."""

        def run() -> None:
            with suppress(Stopped), reporting(lambda *_: self.check()):
                job()

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        self._threads = [*(one for one in self._threads if one.is_alive()), thread]

    def check(self) -> None:
        """Raises `Stopped` if the app is closing."""
        if self._closing.is_set():
            raise Stopped

    def close(self) -> None:
        self._closing.set()
        for thread in self._threads:
            thread.join(_PATIENCE)
