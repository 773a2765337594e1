"""The columns that every kind of table may have: the video, label, subject, rater and frame rate."""

from collections.abc import Callable, Sequence

from runner.annotations.drafts import Draft
from runner.annotations.tables import Columns, Table, plain
from runner.annotations.times import read_number

_KINDS = ("behavior", "behaviour", "action", "activity", "class", "event", "gesture")
_VAGUE = ("category", "annotation", "code", "state", "phase", "tag", "type", "event type", "action type")
NAME_COLUMNS: Columns = {
    "path": [
        *("video", "video path", "file path", "file", "file name", "video file", "video name", "recording"),
        *("video file name", "video id", "movie", "media", "clip", "clip name", "recording name", "vid"),
    ],
    "label": [
        *(kind + ending for ending in ("", " label", " name", " class", "s") for kind in _KINDS),
        *("labels", "label name", *_VAGUE),
    ],
    "subject": ["individual", "animal", "actor", "subject id", "animal id", "individual id"],
    "rater": ["observer", "coder", "scorer", "annotator"],
    "fps": ["frame rate"],
}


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
        label = table.headings.get("label", "")
        if plain(label) in map(plain, _VAGUE) and plain(label) not in map(plain, draft.columns.values()):
            draft.note(
                "label-column", f"the labels are taken from {label!r}; --column label=HEADING picks another"
            )
