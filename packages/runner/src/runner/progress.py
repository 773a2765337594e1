"""Progress and notices. They go to standard error, so standard output holds results alone."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from runner.terminal import printable

T = TypeVar("T")

# Of several processes, only the first speaks. Markup is off, since file names may hold [brackets].
console = Console(
    stderr=True, markup=False, emoji=False, highlight=False, quiet=os.environ.get("RANK", "0") != "0"
)


def say(*notes: str) -> None:
    """Prints each note. Names in it are shown as text, whatever they hold."""
    for note in notes:
        console.print(printable(note, lines=True), soft_wrap=True)


@contextmanager
def silenced() -> Iterator[None]:
    """Hides the notices and progress bars of the block."""
    before, console.quiet = console.quiet, True
    try:
        yield
    finally:
        console.quiet = before


@contextmanager
def progress_bar(description: str, total: int, done: int = 0) -> Iterator[Callable[..., None]]:
    """Gives a function that advances the bar, by 1 or by a given count. It shows only in a terminal."""
    columns = (*Progress.get_default_columns(), MofNCompleteColumn(), TimeElapsedColumn())
    hidden = done == total or console.quiet or not console.is_terminal
    with Progress(*columns, console=console, transient=True, disable=hidden, redirect_stdout=False) as bar:
        yield partial(bar.advance, bar.add_task(escape(printable(description)), total=total, completed=done))


def track(items: Iterable[T], description: str, total: int, done: int = 0) -> Iterator[T]:
    """Yields `items` under a progress bar."""
    with progress_bar(description, total, done) as advance:
        for item in items:
            yield item
            advance()
