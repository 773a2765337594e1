"""Tables for the terminal."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

from runner.errors import some

if TYPE_CHECKING:
    from runner.datasets.check import Findings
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


def print_findings(findings: "Findings") -> None:
    print_table(
        f"{findings.name}: {findings.clips} clips of {len(findings.classes)} classes",
        ["class", "split", "clips", "sources"],
        [(one.name, ", ".join(one.parts), one.clips, one.sources) for one in findings.classes],
    )
    print_table(
        "The largest episodes",
        ["split", "way", "shot", "shot, source-disjoint"],
        [(one.part, one.way, one.shot, one.source_disjoint_shot) for one in findings.episodes],
    )
    if findings.seconds:
        print("Seconds: {:.1f} at least, {:.1f} in the median, {:.1f} at most".format(*findings.seconds))
    print(f"Sizes: {some(f'{size} ({count})' for size, count in findings.sizes.items())}")
    for title, lines in {
        "Unreadable": [f"{name}: {cause}" for name, cause in findings.unreadable.items()],
        "Listed, but missing": findings.missing,
        "Class folders with no videos": findings.empty_classes,
        "Duplicates that cross the split": [" = ".join(names) for names in findings.crossing_duplicates],
        "Other duplicates": [" = ".join(names) for names in findings.duplicates],
        "In no list or class, so not used": findings.unlisted,
    }.items():
        if lines:
            print(f"\n{title} ({len(lines)}):", *lines, sep="\n  ")
    print("\nNo faults found." if findings.sound else "\nThis dataset has faults.")
