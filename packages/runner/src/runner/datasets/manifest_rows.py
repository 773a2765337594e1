"""The rows of a manifest, whether they name whole videos or ranges, and whichever tool wrote them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from runner.annotations import read_ranges
from runner.annotations.formats import is_export
from runner.annotations.spreadsheet import NAME_COLUMNS
from runner.annotations.tables import Table, read_table
from runner.annotations.text import check_spellings, clean_label
from runner.annotations.times import TIME_COLUMNS, counts_frames, read_number, read_times
from runner.errors import some
from runner.params import Data

_EXTRA = ("source", "split")


class Row(NamedTuple):
    """A clip as the file gives it."""

    place: str  # "line 7"
    video: str
    label: str
    span: tuple[float, float] | None  # in seconds; None for the whole video
    extra: Mapping[str, str]  # its source and its split, if the file has those columns
    status: str = ""  # from the review page
    fps: float | None = None  # the frame rate that the user gave for the row's times


def read_rows(path: Path, data: Data, folders: Sequence[Path]) -> tuple[list[Row], list[str]]:
    """The file's rows, and notes on what it holds besides. `folders` may hold its videos."""
    rates: dict[str, float] = {}
    if not (exported := is_export(path)):
        table = read_table(
            path, {**NAME_COLUMNS, **TIME_COLUMNS, **dict.fromkeys(_EXTRA, ())}, ("path", "label")
        )
        timed = "start" in table.headings or "end" in table.headings
        spans = read_times(table, data.fps) if timed else [None] * len(table.rows)
        rates = _rates(table)
        whole = (row["label"] and not span for (_, row), span in zip(table.rows, spans, strict=True))
        if not timed or any(whole):
            return _with_whole_videos(table, spans, data)
    found = read_ranges(path, fps=data.fps, tiers=data.tier, folders=folders, extra=_EXTRA)
    # A tool's point events are left out with a note. In a CSV, a range of no length is a slip, to be refused.
    marks = [*found.ranges, *found.background, *([] if exported else found.points)]
    marked = {one.video for one in marks}
    bare = some(video for video in found.videos if video not in marked)
    notes = found.notes + [f"{path}: videos with no range are not used: {bare}"] * bool(bare)
    rows = [
        Row(r.place, r.video, r.label, (r.start, r.end), r.extra, r.status, rates.get(r.place, data.fps))
        for r in marks
    ]
    return rows, notes


def _rates(table: Table) -> dict[str, float]:
    """The `fps` cell of each place that has one, if the table counts frames."""
    rows = table.rows if counts_frames(table) else []
    return {
        f"line {line}": read_number(table, line, "fps", row["fps"]) for line, row in rows if row.get("fps")
    }


def _with_whole_videos(
    table: Table, spans: Sequence[tuple[float, float] | None], data: Data
) -> tuple[list[Row], list[str]]:
    """The rows of a table in which some or all have no times."""
    rows: dict[tuple[str, object], Row] = {}
    repeats, rates = [], _rates(table)
    for (line, cells), span in zip(table.rows, spans, strict=True):
        if blank := [name for name in ("path", "label") if not cells[name]]:
            raise table.error(line, f"the {blank[0]} is empty")
        extra = {name: cells[name] for name in _EXTRA if name in cells}
        row = Row(f"line {line}", cells["path"], clean_label(cells["label"]), span, extra)
        if (earlier := rows.setdefault((row.video, span), row)) is not row:
            if earlier._replace(place=row.place) != row:
                raise table.error(line, f"{row.video} has another label, source or split in {earlier.place}")
            repeats.append(row.place)
    check_spellings(table.path, ((row.place, row.label) for row in rows.values()))
    timed = any(spans)
    remarks = {
        "rows that repeat an earlier one count once": repeats,
        "rows with no times stand for whole videos": [r.place for r in rows.values() if timed and not r.span],
        "columns not used, since no row has a start and an end": [
            table.headings[name] for name in TIME_COLUMNS if name in table.headings and not timed
        ],
        "settings that it has no use for": ["tier"] * bool(data.tier)
        + ["fps"] * bool(data.fps and not timed),
    }
    notes = [f"{table.path}: {what}: {some(names)}" for what, names in remarks.items() if names]
    return [row._replace(fps=rates.get(row.place, data.fps)) for row in rows.values()], table.notes + notes
