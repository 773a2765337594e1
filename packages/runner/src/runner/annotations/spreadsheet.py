"""Ranges as a CSV: typed by hand, predicted by `predict --timeline`, or saved by the review page."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from runner.annotations.ranges import Annotations, Range, collect
from runner.annotations.tables import Columns, read_table
from runner.annotations.times import TIME_COLUMNS, counts_frames, read_number, read_times
from runner.errors import some
from runner.files import as_text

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
_PREDICTED: Columns = {"probability": [], "model": [], "error": [], "status": []}


def read_csv(path: Path, fps: float | None = None, extra: Sequence[str] = ()) -> Annotations:
    """The ranges of a table of path, start, end and label. A row with a path alone names an empty video."""
    columns = {**NAME_COLUMNS, **TIME_COLUMNS, **_PREDICTED, **dict.fromkeys(extra, ())}
    table = read_table(path, columns, required=("path", "start", "label"))
    # A column of that name may as well be the user's own, and hold something else.
    reviewed = "status" in table.headings and any(row["status"].lower() in STATUSES for _, row in table.rows)
    marks, videos, failures = [], [], []
    for (line, row), span in zip(table.rows, read_times(table, fps), strict=True):
        video, label, status = row["path"], row["label"], row["status"].lower() if reviewed else ""
        if not video:
            raise table.error(line, "the path is empty")
        if status and status not in STATUSES:
            raise table.error(line, f"status must be one of {', '.join(STATUSES)}, got {row['status']!r}")
        if row.get("error") and not label:
            failures.append(f"{video} ({row['error']})")
            continue
        videos.append(video)
        if span is None and label:
            raise table.error(line, "the start and the end are empty")
        if span and not label and status != "deleted":
            raise table.error(line, "the label is empty")
        if span:
            cell = row.get("probability")
            probability = read_number(table, line, "probability", cell) if cell else None
            cells = {name: row[name] for name in extra if name in row}
            marks.append(Range(video, *span, label, f"line {line}", probability, status, cells))
    idle = {"duration": "end" in table.headings, "fps": not counts_frames(table), "status": not reviewed}
    unused = table.unused + [heading for name, heading in table.headings.items() if idle.get(name)]
    notes = [f"columns not used: {some(unused, 30)}"] if unused else []
    if failures:
        notes.append(f"rows that report an error are left out: {some(failures, 4)}")
    if counts_frames(table):
        notes.append("frames are taken to count from 0, and a range to include its last frame")
    elif fps:
        notes.append("--fps is not used, since its times are not in frames")
    return collect(path, marks, notes, videos)


def csv_text(annotations: Annotations) -> str:
    """A CSV that `read_csv` reads back whole. Text that a spreadsheet would run gets a leading quote."""
    marks = annotations.ranges + annotations.background
    optional = [name for name in ("probability", "status") if any(getattr(one, name) for one in marks)]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["path", "start", "end", "label", *optional])
    for one in marks:
        times = (f"{time:.6f}".rstrip("0").rstrip(".") for time in (one.start, one.end))
        writer.writerow(
            [as_text(one.video), *times, as_text(one.label), *(getattr(one, name) for name in optional)]
        )
    marked = {one.video for one in marks}
    writer.writerows(
        [as_text(video), *[""] * (3 + len(optional))] for video in annotations.videos if video not in marked
    )
    return text.getvalue()
