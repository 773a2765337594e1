"""The command that makes something to try fewmotion on."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from runner.progress import say


def example(folder: Annotated[Path, Argument(metavar="DIR", help="The folder to make.")]) -> None:
    """Draw two short recordings of a stick figure, with their true events, to try the other commands on."""
    from runner.datasets.example import write_example

    write_example(folder)
    say(f"Wrote {folder}: monday.mp4 with its events in marks.csv, and tuesday.mp4 with its own in truth.csv")


COMMANDS = (example,)
