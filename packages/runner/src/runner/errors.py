"""The one exception that users are meant to read."""

from collections.abc import Iterable, Mapping

from runner.terminal import printable


class UserError(Exception):
    """Bad input. The message names the value and the rule; the CLI prints it without a traceback."""


def listing(causes: Mapping[str, str]) -> str:
    """Every name with its cause, a line each."""
    return "".join(f"\n  {printable(name)}: {printable(cause)}" for name, cause in causes.items())


def some(names: Iterable[object], most: int = 8) -> str:
    """A list short enough for a message: "a, b, c and 40 more"."""
    every = [str(name) for name in names]
    return ", ".join(every[:most]) + (f" and {len(every) - most} more" if len(every) > most else "")


def counted(number: int, noun: str) -> str:
    """A number with its noun: "1 video", "1,200 events"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
