"""Carrying what another program's format has no place for, in text that the program keeps and ignores."""

from dataclasses import replace
from typing import Any, get_args
from urllib.parse import parse_qsl, urlencode

from runner.annotations.csv_writing import csv_text
from runner.annotations.drafts import Draft
from runner.annotations.record import Event, Record, Status
from runner.annotations.sheets import text_sheet
from runner.annotations.spreadsheet import event_tables, read_events
from runner.errors import UserError

KEY = "fewmotion-1"  # under which a format holds `record_remark`; the number is that of the remarks' format
_PREFIX = "fewmotion:"
_FIELDS = {"origin": str, "status": str, "probability": float, "rater": str, "cycles": float, "model": str}
_PLAIN = Event("", 0, 0, "")
_STATUSES = get_args(Status)


def event_remark(event: Event, **more: object) -> str:
    """A comment on an event, such as "fewmotion:origin=model&probability=0.9"; "" for a plain mark."""
    fields = {name: value for name in _FIELDS if (value := getattr(event, name)) != getattr(_PLAIN, name)}
    fields |= {name: value for name, value in more.items() if value}
    return _PREFIX + urlencode(fields) if fields else ""


def remark_fields(comment: object) -> dict[str, str]:
    """What `event_remark` wrote in a comment. Any other comment gives nothing."""
    is_ours = isinstance(comment, str) and comment.startswith(_PREFIX)
    return dict(parse_qsl(str(comment).split()[0].removeprefix(_PREFIX))) if is_ours else {}


def with_remark(draft: Draft, event: Event, fields: dict[str, str]) -> Event:
    """The event, with the fields of its remark."""
    try:
        values: dict[str, Any] = {name: _FIELDS[name](fields[name]) for name in _FIELDS if name in fields}
        if values.get("origin", "model") != "model" or values.get("status", "added") not in _STATUSES:
            raise ValueError(urlencode(fields))
        return replace(event, **values) if values else event
    except ValueError as error:
        raise UserError(f"{draft.path}, {event.place}: fewmotion's comment is damaged: {error}") from error


def record_remark(record: Record) -> str:
    """All of a record but its video and events, as a CSV; "" if there is no more to it."""
    if record == Record(record.video, record.events):
        return ""
    return csv_text([replace(record, video="video", events=())])


def read_record_remark(draft: Draft, video: str, remark: object) -> None:
    """Add what `record_remark` wrote to the video's recording."""
    own = Draft(draft.path, {})
    for table in event_tables(own).tables(text_sheet(draft.path, str(remark or ""))):
        read_events(own, table)
        recording, rest = draft[video], own["video"]
        recording.watched += rest.watched
        recording.unreadable += rest.unreadable
        recording.subjects += rest.subjects
        recording.duration = rest.duration or recording.duration
        recording.model, recording.size = rest.model, rest.size
