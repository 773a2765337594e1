"""Tables for the terminal. Names in them are shown as text, whatever codes they hold."""

import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

from runner.terminal import printable

if TYPE_CHECKING:
    from runner.evaluation.results import Result

# Markup is off, since names may hold [brackets].
_out = Console(markup=False, emoji=False, highlight=False)


@contextmanager
def stray_output_to_stderr() -> Iterator[None]:
    """Keeps what plugins and libraries print during the block off standard output."""
    sys.stdout.flush()
    original = os.dup(1)
    os.dup2(2, 1)  # compiled code, such as gloo's, writes to the file descriptor itself
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        if "LOCAL_RANK" in os.environ:  # it goes on until the process ends, so only Python gets stdout back
            sys.stdout = os.fdopen(original, "w", encoding="utf-8", errors="backslashreplace")
        else:
            os.dup2(original, 1)
            os.close(original)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a title and a table to standard output. A cell of None is empty, and a list has a line each."""
    table = Table(*map(printable, header), box=box.SIMPLE_HEAD)
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        cells = (cell if isinstance(cell, list) else [] if cell is None else [cell] for cell in row)
        table.add_row(*("\n".join(map(printable, lines)) for lines in cells))
    _out.print(printable(title), style="bold", soft_wrap=True)
    _out.print(table)


def print_result(result: "Result", *, as_json: bool = False) -> None:
    """Prints a result's scores and notes, or else its JSON."""
    if as_json:
        print(json.dumps(result.model_dump(mode="json")))  # in ASCII, so no control code is left in it
        return
    data, model = result.data, result.model + (", semi-supervised," if result.unlabelled else "")
    print_table(
        f"{model} on {data.name}: {data.clips} test clips of {len(data.classes)} classes",
        ["way", "shot", "protocol", "episodes", "accuracy, %"],
        [
            (
                s.way,
                s.shot,
                s.protocol if s.shot else result.name_of(s),
                s.episodes,
                f"{s.accuracy:.1f} ± {s.ci95:.1f}",
            )
            for s in result.results
        ],
    )
    if result.training_seed is not None:
        print(f"One training run, of seed {result.training_seed}: the interval doesn't cover other seeds.")
    for note in result.notes:
        print(printable(note))
