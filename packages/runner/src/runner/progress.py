"""Notes and progress. Both go to standard error by default, so standard output holds results alone.

Notes are warnings of the logger "runner", and each log record has the note's `code`. Progress is a bar in a
terminal, and elsewhere a line in the log now and then. `reporting` sends it to a function instead.
"""

import logging
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from functools import cache, partial
from typing import TYPE_CHECKING, TypeVar

from runner.terminal import printable

if TYPE_CHECKING:
    from rich.console import Console

T = TypeVar("T")
Reporter = Callable[[str, float, float], None]  # what is being done, how much of it is done, and its total

_LOG_SECONDS = 30  # between two lines of progress in a log

log = logging.getLogger("runner")
# Of the processes that torchrun starts, only the first speaks.
_silent = ContextVar("silent", default=os.environ.get("RANK", "0") != "0")
_reporter: ContextVar[Reporter | None] = ContextVar("reporter", default=None)


def say(*notes: str) -> None:
    """Logs each note. Names in it are shown as text, whatever they hold."""
    for note in () if _silent.get() else notes:
        log.warning("%s", printable(note, lines=True), extra={"code": getattr(note, "code", None)})


class _StandardError(logging.Handler):
    """Looks `sys.stderr` up for each record, since a progress bar replaces it to keep lines above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr, flush=True)


def log_to_standard_error() -> None:
    """Prints notes and lines of progress as plain sentences. The command line calls it."""
    log.handlers, log.propagate = [_StandardError()], False
    log.setLevel(logging.INFO)


@contextmanager
def silenced() -> Iterator[None]:
    """Hides the notes and the progress of the block."""
    token = _silent.set(True)
    try:
        yield
    finally:
        _silent.reset(token)


@contextmanager
def reporting(reporter: Reporter) -> Iterator[None]:
    """Sends the progress of the block, in this thread, to `reporter(description, done, total)`."""
    token = _reporter.set(reporter)
    try:
        yield
    finally:
        _reporter.reset(token)


@contextmanager
def progress_bar(description: str, total: float, done: float = 0) -> Iterator[Callable[..., None]]:
    """Gives a function that advances the progress, by 1 or by a given amount."""
    reporter = _reporter.get()
    if _silent.get() or done == total:
        yield lambda amount=1: None
    elif reporter or not sys.stderr.isatty():
        report = reporter or _LogLines(done)

        def advance(amount: float = 1) -> None:
            nonlocal done
            done += amount
            report(description, done, total)

        yield advance
    else:
        with _terminal_bar(printable(description), total, done) as advance_bar:
            yield advance_bar


def track(items: Iterable[T], description: str, total: int, done: int = 0) -> Iterator[T]:
    """Yields `items`, and advances the progress after each."""
    with progress_bar(description, total, done) as advance:
        for item in items:
            yield item
            advance()


class _LogLines:
    """A `Reporter` that logs how far a task is, and how long the rest should take."""

    def __init__(self, done: float) -> None:
        self._done_before = done
        self._started = self._logged = time.monotonic()

    def __call__(self, description: str, done: float, total: float) -> None:
        if (now := time.monotonic()) - self._logged >= _LOG_SECONDS and done > self._done_before:
            self._logged = now
            seconds_left = max(0, total - done) * (now - self._started) / (done - self._done_before)
            left = timedelta(seconds=round(seconds_left))
            log.info("%s", f"{printable(description)}: {done:,.0f} of {total:,.0f}, about {left} left")


@contextmanager
def _terminal_bar(description: str, total: float, done: float) -> Iterator[Callable[..., None]]:
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = (*Progress.get_default_columns(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=_console(), transient=True, redirect_stdout=False) as bar:
        yield partial(bar.advance, bar.add_task(escape(description), total=total, completed=int(done)))


@cache
def _console() -> "Console":
    """The one console, which nested bars must share. Markup is off, since file names may hold [brackets]."""
    from rich.console import Console

    return Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
