"""Reading a table with a row for each event: typed by hand, found by `predict`, or saved by a review."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, get_args

from runner.annotations.drafts import Draft
from runner.annotations.record import VIDEO_END, Event, Status, Unreadable, Watched
from runner.annotations.tables import Columns, Row, Table, TableFinder, plain
from runner.annotations.text import clean_label
from runner.annotations.times import TIME_COLUMNS, check_decimal_marks, read_number, read_times, unit_of
from runner.errors import UserError

NAME_COLUMNS: Columns = {
    "path": [
        *("video", "video path", "file path", "file", "file name", "video file", "video name", "recording"),
        *("video file name", "video id", "movie", "media", "clip", "clip name", "recording name", "vid"),
    ],
    "label": [
        *(
            "behavior",
            "behaviour",
            "action",
            "activity",
            "class",
            "event",
            "category",
            "annotation",
            "labels",
        ),
        *(
            "behavior name",
            "behaviour name",
            "behavior label",
            "behaviour label",
            "action label",
            "label name",
        ),
        *(
            "class name",
            "action class",
            "action name",
            "activity name",
            "event name",
            "event label",
            "gesture",
        ),
        *("behaviors", "behaviours", "event type", "action type", "code", "state", "phase", "tag", "type"),
    ],
    "subject": ["individual", "animal", "actor", "subject id", "animal id", "individual id"],
    "rater": ["observer", "coder", "scorer", "annotator"],
    "fps": ["frame rate"],
}
_OWN_COLUMNS = ("probability", "model", "error", "status", "cycles", "video_duration", "video_bytes")
COLUMNS: Columns = {
    **NAME_COLUMNS,
    **{name: TIME_COLUMNS[name] for name in ("start", "end", "duration")},
    **dict.fromkeys(_OWN_COLUMNS, ()),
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
    rows = picked_rows(draft, table)
    for (line, row), (start, end) in zip(table.rows, _spans(draft, table, idle), strict=True):
        if line not in rows:
            continue
        video, label, subject = row["path"], row["label"], row.get("subject", "")
        model, error = (row.get(name, "") if predicted else "" for name in ("model", "error"))
        status: Any = row["status"].lower() if reviewed else ""
        if status and status not in STATUSES:
            raise table.error(line, f"status must be one of {', '.join(STATUSES)}, got {row['status']!r}")
        probability, cycles, duration, size = (
            read_number(table, line, name, cell) if (cell := row.get(name)) else None
            for name in ("probability", "cycles", "video_duration", "video_bytes")
        )
        if error and not label:
            status = "unreadable"
        elif not status and (probability is not None or model):
            status = "unreviewed"
        recording, span = draft[video], (start or 0.0, VIDEO_END if end is None else end)
        recording.duration, recording.size = duration or recording.duration, int(size or 0) or recording.size
        if status in ("unreviewed", "unreadable"):
            recording.model = model or recording.model
        if not (label or status or "start" in row):  # in a list of clips, a path alone is a slip
            raise table.error(line, "the label is empty")
        if status == "unreadable":
            recording.unreadable.append(Unreadable(*span, error, subject))
            draft.note("unreadable", "some time could not be read", f"{video} ({error})")
        elif status in _WATCHED or (start is None and not label and not status):
            if status == "deleted" and end is None:
                raise table.error(line, "a deleted event needs its start and its end")
            rejected = clean_label(label) if status == "deleted" else ""
            recording.watched.append(
                Watched(*span, subject, status or "watched", rejected, row.get("rater", ""))
            )
        elif start is None and not label:
            recording.subjects.append(subject)
        elif not label:
            raise table.error(line, "the label is empty")
        elif start is None and not whole_clips:
            raise table.error(line, "the start and the end are empty")
        elif start is not None and end is None:
            raise table.error(line, "the end is empty; for a point event, repeat the start there")
        else:
            kept = {name: row[name] for name in extra if name in row} | (
                {"whole": "yes"} if start is None else {}
            )
            who: tuple[Any, Any] = ("model", "") if status == "unreviewed" else ("person", status)
            rater, place = row.get("rater", ""), table.sheet.place(line)
            draft.add(
                Event(video, *span, label, subject, *who, probability, rater, cycles, model, place, kept)
            )
    note_unused(draft, table, [name for name, is_idle in idle.items() if is_idle])


def picked_rows(draft: Draft, table: Table) -> set[int]:
    """Give every row its video, and return the lines of the subjects and raters that the user picked."""
    if "path" not in table.headings:
        video = draft.only_video(*[table.sheet.name] * bool(table.sheet.name))
        for _, row in table.rows:
            row["path"] = video
    elif blank := next((line for line, row in table.rows if not row["path"]), None):
        raise table.error(blank, "the path is empty")
    rows = table.rows
    for column in ("subject", "rater") if draft.tiers else ():
        if column in table.headings and (picked := draft.pick({row[column] for _, row in rows} - {""})):
            # A row with no subject or rater and no label is about everyone, such as time that was watched.
            rows = [
                (at, row)
                for at, row in rows
                if row[column] in picked or not (row[column] or row.get("label"))
            ]
    if len(rows) < len(table.rows):
        draft.note(
            "other-tiers", f"{len(table.rows) - len(rows)} rows of other subjects or raters are left out"
        )
    return {line for line, _ in rows}


def frame_rates(draft: Draft, table: Table) -> Callable[[int, dict[str, str]], float]:
    """A function from a line and its row to the rate at which the row counts frames."""

    def rate(line: int, row: dict[str, str]) -> float:
        stated = read_number(table, line, "fps", row["fps"]) if row.get("fps") else None
        return draft.rate(row["path"], stated, table.sheet.place(line))

    return rate


def note_unused(draft: Draft, table: Table, idle: Sequence[str] = (), used: Sequence[int] = ()) -> None:
    """Name the columns that hold something and weren't read: the `idle` ones, and unknown ones not `used`."""
    headings = {plain(heading) for heading in table.headings.values()}
    draft.used.update(f"--column {name}" for name, own in draft.columns.items() if plain(own) in headings)
    unused = [heading for place, heading in table.others.items() if place not in used] + [
        table.headings[name]
        for name in idle
        if name in table.headings and any(row[name] for _, row in table.rows)
    ]
    if unused:
        draft.note("unused-columns", "columns not used", *unused)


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
    rows: list[Row] = table.rows
    for (line, row), start, last in zip(rows, starts, ends, strict=True):
        if start is None and last is not None:
            raise table.error(line, "the start is empty")
        end = last if second == "end" or start is None or last is None else round(start + last, 6)
        if start is not None and end is not None and end < start:
            raise table.error(line, f"the end, {row[second]}, is before the start, {row['start']}")
        yield start, end
