"""Reading any format of annotations, as its suffix or its contents show it to be."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from runner.annotations.benchmark_json import read_activitynet, read_feral
from runner.annotations.boris import boris_tables, read_boris
from runner.annotations.boris_project import read_boris_project
from runner.annotations.contents import Annotations
from runner.annotations.csv_writing import table_text
from runner.annotations.drafts import Draft
from runner.annotations.elan import read_elan
from runner.annotations.label_studio import read_label_studio
from runner.annotations.options import Reading
from runner.annotations.project import is_project, read_project
from runner.annotations.sheets import Sheet, read_sheets, text_sheet
from runner.annotations.spreadsheet import COLUMNS, event_tables, read_events
from runner.annotations.steps import read_steps, step_tables
from runner.annotations.tables import Table, plain
from runner.annotations.text import read_text
from runner.annotations.times import TIME_COLUMNS
from runner.errors import UserError, some
from runner.notes import Note

_AS_TABLE = "a table with the columns video, start, end and label"
_BY_SUFFIX = {  # files that can't be read, and the way from each
    ".vtt": "is a subtitle file, which names no video; WebVTT can be written, but not read",
    ".opf": f"is a Datavyu project; export it as CSV, and make of that {_AS_TABLE}",
}
_BY_FIRST_WORDS = {
    "bentoannotationfile": f"is from BENTO; copy its bouts into {_AS_TABLE}",
    "exportedusingvgg": f"is from VIA; export its temporal segments as CSV, and make of those {_AS_TABLE}",
}


def read_ranges(
    path: str | Path,
    *,
    teaching: bool = False,
    whole_clips: bool = False,
    extra: Sequence[str] = (),
    **reading: Unpack[Reading],
) -> Annotations:
    """Read a file of annotations: a CSV or a workbook, or a file of BORIS, ELAN, Label Studio and others.

    Args:
        teaching: leave out what an annotation project keeps aside for testing.
        whole_clips: take a row with a label and no times for an event as long as its video. It ends at
            `VIDEO_END`, and has `extra["whole"]`.
        extra: other columns of a table, to keep in each event's `extra`.
        reading: see `Reading`.

    Raises `UserError` for what can't be read or known. Whatever is left unused is in the result's `notes`.
    """
    return read_several([path], teaching=teaching, whole_clips=whole_clips, extra=extra, **reading)[0]


def read_several(
    paths: Sequence[str | Path],
    *,
    teaching: bool = False,
    whole_clips: bool = False,
    extra: Sequence[str] = (),
    **reading: Unpack[Reading],
) -> list[Annotations]:
    """`read_ranges` for each path. An option is named as unused only if no file has a use for it."""
    if strange := reading.keys() - Reading.__annotations__.keys():
        raise TypeError(f"there is no option {min(strange)!r} for reading annotations")
    _check_columns(reading.get("columns") or {}, extra)
    files = [_read(Draft(Path(path), reading), teaching, whole_clips, extra) for path in paths]
    if unused := [
        one for one in files[0].unused_options if all(one in file.unused_options for file in files)
    ]:
        text = f"{some(file.path for file in files)}: options that don't apply are not used: {some(unused)}"
        files[0] = replace(files[0], notes=[*files[0].notes, Note("unused-options", text)])
    return files


def parse_csv(text: str, name: str | Path = "events.csv") -> Annotations:
    """What `csv_text` wrote, or any other table as text. Messages call it `name`."""
    draft = Draft(Path(name), {})
    _read_sheets(draft, [text_sheet(draft.path, text)], whole_clips=False, extra=())
    return draft.finish()


def _read(draft: Draft, teaching: bool, whole_clips: bool, extra: Sequence[str]) -> Annotations:
    path, suffix = draft.path, draft.path.suffix.lower()
    if suffix in _BY_SUFFIX:
        raise UserError(f"{path} {_BY_SUFFIX[suffix]}")
    if is_project(path):
        records = read_project(path, teaching=teaching)
        return replace(draft.finish(), records={record.video: record for record in records})
    if suffix == ".eaf":
        read_elan(draft)
    elif suffix in (".json", ".boris"):
        _read_json(draft, whole_clips, extra)
    else:
        _read_sheets(draft, read_sheets(path), whole_clips, extra)
    return draft.finish()


def _read_json(draft: Draft, whole_clips: bool, extra: Sequence[str]) -> None:
    path = draft.path
    try:
        document = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not JSON: {error}") from error
    readers: dict[str, tuple[str, Callable[[Draft, Any], None]]] = {
        "observations": ("BORIS project", read_boris_project),
        "database": ("ActivityNet file", read_activitynet),
        "class_names": ("FERAL file", read_feral),
    }
    if isinstance(document, dict) and (key := next((key for key in readers if key in document), None)):
        kind, read = readers[key]
        try:
            return read(draft, document)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else "it is laid out differently"
            raise UserError(f"{path} is no {kind}: {cause}") from error
    items = document if isinstance(document, list) else [document]
    if items and all(isinstance(one, dict) for one in items):
        keys = list(dict.fromkeys(key for item in items for key in item))
        rows = text_sheet(path, table_text(keys, ([_cell(item.get(key)) for key in keys] for item in items)))
        if "data" not in keys and event_tables(draft, extra).tables(rows):  # a list of events, as a table is
            return _read_sheets(draft, [replace(rows, is_list=True)], whole_clips, extra)
        if isinstance(document, dict) and "data" not in document and "video" not in document:
            raise UserError(
                f"{path} is not from Label Studio, BORIS, ActivityNet or FERAL, and is no list of events;"
                f" make of it {_AS_TABLE}"
            )
    return read_label_studio(draft, items)


def _cell(value: object) -> object:
    """A JSON value as a table's cell, on one line."""
    return (
        None
        if value is None
        else "..."
        if isinstance(value, list | dict)
        else " ".join(str(value).splitlines())
    )


def _read_sheets(draft: Draft, sheets: list[Sheet], whole_clips: bool, extra: Sequence[str]) -> None:
    """Read the sheets that the user's tiers name, or else the one that has a table."""
    if picked := draft.pick([sheet.name for sheet in sheets if sheet.name]):
        if others := [sheet.name for sheet in sheets if sheet.name not in picked]:
            draft.note("other-tiers", "sheets not used", *others)
        sheets = [sheet for sheet in sheets if sheet.name in picked]
    found = {sheet.name: _readers(draft, sheet, whole_clips, extra) for sheet in sheets}
    if not (filled := [name for name, readers in found.items() if readers]):
        raise _no_table(draft, sheets[0], whole_clips)
    if len(filled) > 1 and not picked:
        raise UserError(
            f"{draft.path} has several sheets; say with --tier which to read: {some(filled, 100)}"
        )
    for name, readers in found.items():
        if not readers:
            draft.note("other-tiers", "sheets with no table of events are not used", name)
        for read in readers:
            read()


def _readers(draft: Draft, sheet: Sheet, whole_clips: bool, extra: Sequence[str]) -> list[Callable[[], None]]:
    """A function that reads each of the sheet's tables."""
    if tables := boris_tables(draft, sheet):
        return [partial(read_boris, draft, table) for table in tables]
    timed = "time" in map(plain, draft.columns)  # the user has said that a row has one time
    events = [] if timed else event_tables(draft, extra, whole_clips).tables(sheet)
    if not events or ("start" not in events[0].headings and _repeats_videos(events[0])):
        steps = step_tables(draft, sheet)
        if steps and (not events or "time" in steps[0].headings):
            return [partial(read_steps, draft, table) for table in steps]
    return [partial(read_events, draft, table, extra, whole_clips) for table in events]


def _repeats_videos(table: Table) -> bool:
    """A list of clips names each video once, though it may have a column such as frames or seconds."""
    return len({row["path"] for _, row in table.rows}) < len(table.rows)


def _no_table(draft: Draft, sheet: Sheet, whole_clips: bool) -> UserError:
    first = "".join(sheet.lines[:1])[:5000]
    ways = [way for words, way in _BY_FIRST_WORDS.items() if plain(first).startswith(words)]
    if first.strip() == "#4":
        ways.append(
            f"is from Datavyu; make of its onsets, offsets and codes {_AS_TABLE}, with times as mm:ss.ms"
        )
    if "annotation_id" in first:
        ways.append("is Label Studio's CSV; export the project as JSON instead")
    if ways:
        return UserError(f"{sheet.path} {ways[0]}")
    return event_tables(draft).missing(sheet, ("path", "label") if whole_clips else ("start", "end", "label"))


def _check_columns(chosen: Iterable[str], extra: Sequence[str]) -> None:
    columns = {**COLUMNS, **TIME_COLUMNS, **dict.fromkeys(extra, ())}
    known = {plain(heading) for name, others in columns.items() for heading in (name, *others)}
    if strange := [name for name in chosen if plain(name) not in known]:
        raise UserError(
            f"--column can't name {strange[0]!r}; it takes path, start, end, duration, time, label, subject,"
            " rater and status, and times with their unit, such as start_frame or end_ms"
        )
