"""Writing records as a CSV that the reader gives back whole."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from runner.annotations.record import VIDEO_END, Record, Watched
from runner.files import as_text

Cells = dict[str, str | float | None]

EVERY_COLUMN = (
    "probability",
    "model",
    "error",
    "subject",
    "status",
    "rater",
    "cycles",
    "video_duration",
    "video_bytes",
)


def csv_text(records: Iterable[Record], *, columns: Sequence[str] | None = None, header: bool = True) -> str:
    """A row for each event, and one with a status for each watched or unreadable span.

    The columns are path, start, end and label, and then those that hold something. If a model went through
    any video, the first is headed video, and probability, model and error are always there. To write a file
    in parts, name the `columns` after label beforehand, such as `EVERY_COLUMN`, and leave out the later
    parts' `header`.
    """
    records = list(records)
    rows = [
        {**row, "video_duration": record.duration, "video_bytes": record.size}
        for record in records
        for row in _rows(record)
    ]
    filled = {name for row in rows for name, cell in row.items() if cell not in ("", None)}
    predicted = any(record.model for record in records) or "model" in (columns or ())
    if predicted or filled & {"model", "error"}:  # the reader heeds those two only beside a probability
        filled |= {"probability", "model", "error"} if predicted else {"probability"}
    if not any(map(_needs_status, rows)):
        filled.discard("status")
    names = ["start", "end", "label", *(columns or [name for name in EVERY_COLUMN if name in filled])]
    cells = ([row["path"], *map(row.get, names)] for row in rows)
    return table_text(["video" if predicted else "path", *names] * header, cells)


def table_text(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    """Any table as a CSV; `header` may be empty. Text that a spreadsheet would run gets a leading quote."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows(map(_cell, row) for row in chain([header] * bool(header), rows))
    return text.getvalue()


def for_excel(text: str) -> str:
    """A CSV's text for a file. Excel misreads accents unless a byte order mark tells it that it is UTF-8."""
    return text if text.isascii() else f"\ufeff{text}"


def _cell(value: object) -> object:
    if isinstance(value, float):
        return "" if value == VIDEO_END else f"{value:.6f}".rstrip("0").rstrip(".")
    return as_text(value) if isinstance(value, str) else value


def _rows(record: Record) -> Iterator[Cells]:
    for event in record.events:
        # Beside no status, a probability or a model would make a person's mark a guess.
        reviewed = event.is_guess or event.status
        yield _span(record, event.start, event.end, event.subject) | {
            "label": event.label,
            "status": "unreviewed" if event.is_guess else event.status,
            "probability": event.probability if reviewed else None,
            "model": event.model or record.model * event.is_guess if reviewed else "",
            "rater": event.rater,
            "cycles": event.cycles,
        }
    for span in record.watched:
        status = "" if span == Watched() else span.status  # a path alone says as much
        yield _span(record, span.start, span.end, span.subject) | {
            "label": span.label,
            "status": status,
            "rater": span.rater,
        }
    for lost in record.unreadable:
        yield _span(record, lost.start, lost.end, lost.subject) | {
            "status": "unreadable",
            "model": record.model,
            "error": lost.cause,
        }
    # What no row has said yet: the video's name, a subject's, or that a model went through it.
    named = {one.subject for group in (record.events, record.watched, record.unreadable) for one in group}
    silent = [subject for subject in record.subjects if subject not in named]
    if not named or (record.model and not record.guesses and not record.unreadable):
        silent = silent or [""]
    for subject in silent:
        yield {"path": record.video, "subject": subject, "status": "unreviewed", "model": record.model}


def _span(record: Record, start: float, end: float, subject: str) -> Cells:
    whole = (start, end) == (0, VIDEO_END)
    return {
        "path": record.video,
        "start": None if whole else float(start),
        "end": float(end),
        "subject": subject,
    }


def _needs_status(row: Cells) -> bool:
    """Whether the other cells don't show the row's status."""
    if row["status"] == "unreviewed":
        return row.get("probability") is None and not row["model"]
    return not row["error"] if row["status"] == "unreadable" else bool(row["status"])
