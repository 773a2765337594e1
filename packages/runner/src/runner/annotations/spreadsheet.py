"""Reading a table with a row for each event: typed by hand, found by `predict`, or saved by a review."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, get_args

from runner.annotations.columns import NAME_COLUMNS, frame_rates, note_unused, picked_rows
from runner.annotations.drafts import Draft
from runner.annotations.record import VIDEO_END, Event, Status, Unreadable, Watched
from runner.annotations.tables import Columns, Table, TableFinder, plain
from runner.annotations.text import clean_label
from runner.annotations.times import TIME_COLUMNS, check_decimal_marks, read_number, read_times, unit_of
from runner.errors import UserError

_TEXTS = ("subject", "rater", "status", "model", "error")
_NUMBERS = ("probability", "cycles", "video_duration", "video_bytes")
_NO_NUMBERS = dict.fromkeys(_NUMBERS)
COLUMNS: Columns = {
    **NAME_COLUMNS,
    **{name: TIME_COLUMNS[name] for name in ("start", "end", "duration")},
    **dict.fromkeys(("status", "model", "error", *_NUMBERS), ()),
}
_WATCHED = ("watched", "deleted", "assumed")
STATUSES = ("unreviewed", *get_args(Status)[1:], *_WATCHED, "unreadable")


def event_tables(draft: Draft, extra: Sequence[str] = (), whole_clips: bool = False) -> TableFinder:
    """What finds such tables. With `whole_clips`, they need no times if they name their videos."""

    def is_header(found: Mapping[str, int]) -> bool:
        return "label" in found and ("start" in found or (whole_clips and "path" in found))

    return TableFinder({**COLUMNS, **dict.fromkeys(extra, ())}, is_header, draft.columns)


def read_events(draft: Draft, table: Table, extra: Sequence[str] = (), whole_clips: bool = False) -> None:
    """Add a table's rows. With `whole_clips`, a label with no times is an event as long as its video."""
    # A column of such a name may as well be the user's own: the status of an animal, a model of a disease.
    reviewed = "status" in table.headings and any(row["status"].lower() in STATUSES for _, row in table.rows)
    predicted = reviewed or "probability" in table.headings
    idle = {"status": not reviewed, "model": not predicted, "error": not predicted}
    blanks = dict.fromkeys([name for name in _TEXTS if idle.get(name) or name not in table.headings], "")
    numbers = [name for name in _NUMBERS if name in table.headings]
    lines = picked_rows(draft, table)
    for (line, cells), (start, end) in zip(table.rows, _spans(draft, table, idle), strict=True):
        if line not in lines:
            continue
        row: dict[str, Any] = cells | blanks | _NO_NUMBERS
        for name in numbers:
            row[name] = read_number(table, line, name, cells[name]) if cells[name] else None
        row["status"] = _status(row)
        if cause := _fault(row, start, end, whole_clips):
            raise table.error(line, cause)
        kept = {name: row[name] for name in extra if name in row} if extra else {}
        _add(draft, row, start, end, table.sheet.place(line), kept)
    note_unused(draft, table, [name for name, is_idle in idle.items() if is_idle])


def _status(row: Mapping[str, Any]) -> str:
    """A row's status. Where it has none, its other cells may show one."""
    if row["error"] and not row["label"]:
        return "unreadable"
    return str(row["status"].lower()) or "unreviewed" * (row["probability"] is not None or bool(row["model"]))


def _fault(row: Mapping[str, Any], start: float | None, end: float | None, whole_clips: bool) -> str:
    """What is wrong with a row, if anything is."""
    status, label = row["status"], row["label"]
    if status and status not in STATUSES:
        return f"status must be one of {', '.join(STATUSES)}, got {status!r}"
    if (row["video_duration"] or 0) < 0:
        return "video_duration is below 0"
    if status == "deleted":
        return "a deleted event needs its start and its end" * (end is None)
    if status in (*_WATCHED, "unreadable"):
        return f"time that is {status} has no label; give {label!r} a row of its own" * bool(label)
    if not label:  # a path alone says something, except in a list of clips
        return "the label is empty" * (start is not None or not (status or "start" in row))
    if start is None:
        return "the start and the end are empty" * (not whole_clips)
    return "the end is empty; for a point event, repeat the start there" * (end is None)


def _add(
    draft: Draft,
    row: Mapping[str, Any],
    start: float | None,
    end: float | None,
    place: str,
    extra: dict[str, str],
) -> None:
    """Add what a row says to its video's recording."""
    video, label, subject, status, rater = (
        row["path"],
        row["label"],
        row["subject"],
        row["status"],
        row["rater"],
    )
    recording, span = draft[video], (start or 0.0, VIDEO_END if end is None else end)
    recording.duration = row["video_duration"] or recording.duration
    recording.size = int(row["video_bytes"] or 0) or recording.size
    if status in ("unreviewed", "unreadable"):
        recording.model = row["model"] or recording.model
    if status == "unreadable":
        recording.unreadable.append(Unreadable(*span, row["error"], subject))
        draft.note("unreadable", "some time could not be read", f"{video} ({row['error']})")
    elif status in _WATCHED or not (label or status):
        recording.watched.append(Watched(*span, subject, status or "watched", clean_label(label), rater))
    elif label:
        who: tuple[Any, Any] = ("model", "") if status == "unreviewed" else ("person", status)
        extra |= {"whole": "yes"} if start is None else {}
        more = row["probability"], rater, row["cycles"], row["model"]
        recording.events.append(Event(video, *span, label, subject, *who, *more, place, extra))
    else:
        recording.subjects.append(subject)


def _spans(draft: Draft, table: Table, idle: dict[str, bool]) -> Iterator[tuple[float | None, float | None]]:
    """Each row's start and end in seconds, or None where empty. Columns left unread are marked `idle`."""
    found = table.headings
    second = "end" if "end" in found else "duration"
    if "start" not in found and "end" not in found:
        idle |= {"duration": True, "fps": True}
        yield from [(None, None)] * len(table.rows)
        return
    if "start" not in found or second not in found:
        present, lacking = ("start", "end") if "start" in found else ("end", "start")
        raise UserError(
            f"{draft.path} has the column {found[present]!r}, but none for the {lacking}. Name it with"
            f" --column {lacking}=HEADING or, if these are point events, give --column"
            f" 'time={found[present]}'"
        )
    check_decimal_marks(table, "start", second)
    units = [unit_of(table, column, draft.columns) for column in ("start", second)]
    if second == "duration" and plain(found[second]) == "duration" and units[0] != "seconds":
        draft.note("duration-unit", f"{found[second]} is taken to be in seconds")
    idle |= {"duration": second == "end", "fps": "frames" not in units}
    if "frames" in units:
        draft.note("frames-from-0", "frames are taken to count from 0, and a range to include its last frame")
    rate = frame_rates(draft, table)
    starts, ends = (read_times(table, *column, rate) for column in zip(("start", second), units, strict=True))
    for (line, row), start, last in zip(table.rows, starts, ends, strict=True):
        if start is None and last is not None:
            raise table.error(line, "the start is empty")
        end = last if second == "end" or start is None or last is None else round(start + last, 6)
        if start is not None and end is not None and end < start:
            raise table.error(line, f"the end, {row[second]}, is before the start, {row['start']}")
        yield start, end
