"""Printing what `runner check` found."""

from collections.abc import Sequence

from runner.cli.printing import print_table
from runner.datasets.check import Findings
from runner.errors import some
from runner.terminal import printable

_MOST_NAMED = 50  # under one heading; a benchmark's folder may hold 200,000 videos that are in no list


def print_findings(findings: Findings) -> None:
    """Tables of the classes and the largest episodes, then all that was left out or is wrong."""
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
    for note in findings.notes:
        if names := findings.details.get(note):
            _print_names(note.partition(f" ({len(names)}): ")[0], names)
        else:
            print(f"\n{printable(note)}")
    _print_names(
        "Test and validation clips whose source is on both sides of the split", findings.crossing_sources
    )
    _print_names("Unreadable", [f"{name}: {cause}" for name, cause in findings.unreadable.items()])
    _print_names(
        "Stretches with no usable frames",
        [
            f"{video}, {gap.start:.1f} to {gap.end:.1f} s: {gap.cause}"
            for video, gaps in findings.gaps.items()
            for gap in gaps
        ],
    )
    print("\nNo faults found." if findings.sound else f"\nThis dataset has faults: {some(findings.faults)}.")


def _print_names(heading: str, names: Sequence[str]) -> None:
    if names:
        print(f"\n{printable(heading)} ({len(names)}):", *map(printable, names[:_MOST_NAMED]), sep="\n  ")
    if len(names) > _MOST_NAMED:
        print(f"  and {len(names) - _MOST_NAMED} more, which --json names")
