"""Ranges as a CSV: typed by hand, predicted by `predict --timeline`, or saved by the review page."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path

from runner.annotations.ranges import Annotations, Range, collect
from runner.annotations.tables import Columns, Table, read_table
from runner.annotations.times import TIME_COLUMNS, counts_frames, read_number, read_times
from runner.errors import some

NAME_COLUMNS: Columns = {
    "path": [
        "video",
        "video path",
        "file path",
        "file",
        "file name",
        "video file",
        "video name",
        "recording",
    ],
    "label": ["behavior", "behaviour", "action", "activity", "class", "event", "category", "annotation"],
}
STATUSES = ("unreviewed", "accepted", "corrected", "added", "deleted")
_PREDICTED: Columns = {"probability": [], "model": [], "error": [], "review": []}


def read_csv(path: Path, fps: float | None = None, extra: Sequence[str] = ()) -> Annotations:
    """The ranges of a table of path, start, end and label. A row with a path alone names an empty video."""
    columns = {**NAME_COLUMNS, **TIME_COLUMNS, **_PREDICTED, **dict.fromkeys(extra, ())}
    table = read_table(path, columns, required=("path", "start", "label"))
    marks, videos, failures = [], [], []
    for (line, row), span in zip(table.rows, read_times(table, fps), strict=True):
        video, label, status = row["path"], row["label"], row.get("review", "").lower()
        if not video:
            raise table.error(line, "the path is empty")
        if status and status not in STATUSES:
            raise table.error(line, f"review must be one of {', '.join(STATUSES)}, got {row['review']!r}")
        if row.get("error") and not label:
            failures.append(f"{video} ({row['error']})")
            continue
        videos.append(video)
        if span is None and label:
            raise table.error(line, "the start and the end are empty")
        if span and not label and status != "deleted":
            raise table.error(line, "the label is empty")
        if span:
            cells = {name: row[name] for name in extra if name in row}
            label = unicodedata.normalize("NFC", label)
            marks.append(
                Range(video, *span, label, f"line {line}", _probability(table, line, row), status, cells)
            )
    notes = [f"columns not used: {some(_unused(table), 30)}"] if _unused(table) else []
    if failures:
        notes.append(f"rows that report an error are left out: {some(failures, 4)}")
    if counts_frames(table):
        notes.append("frames are taken to count from 0, and a range to include its last frame")
    elif fps:
        notes.append("--fps is not used, since its times are not in frames")
    return collect(path, marks, notes, videos)


def _probability(table: Table, line: int, row: dict[str, str]) -> float | None:
    cell = row.get("probability")
    return read_number(table, line, "probability", cell) if cell else None


def _unused(table: Table) -> list[str]:
    idle = ["duration"] * ("end" in table.headings) + ["fps"] * (not counts_frames(table))
    return table.unused + [table.headings[name] for name in idle if name in table.headings]
