"""Tables for the terminal."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

if TYPE_CHECKING:
    from runner.evaluation.results import Result

# Markup is off, since names may hold [brackets].
_out = Console(markup=False, emoji=False, highlight=False)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*header, box=box.SIMPLE_HEAD)
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*("" if cell is None else str(cell) for cell in row))
    _out.print(title, style="bold", soft_wrap=True)
    _out.print(table)


def print_result(result: "Result", *, as_json: bool = False) -> None:
    if as_json:
        print(result.model_dump_json())
        return
    data = result.data
    print_table(
        f"{result.model} on {data.name}: {data.clips} test clips of {len(data.classes)} classes",
        ["way", "shot", "protocol", "episodes", "accuracy, %"],
        [(s.way, s.shot, s.protocol, s.episodes, f"{s.accuracy:.1f} ± {s.ci95:.1f}") for s in result.results],
    )
    for note in result.notes:
        print(note)
