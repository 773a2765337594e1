"""Reading BORIS's exports of events: tabular (a row for each START and STOP) and aggregated.

BORIS keeps one clock for an observation. It starts at the time offset, and runs on across the videos of
player 1, so the time in a video is the observation's, less the offset and the lengths of the videos before.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from pathlib import Path

from runner.annotations.locating import name_parts, search_videos
from runner.annotations.ranges import Annotations, Range, collect, pick_tiers
from runner.annotations.tables import Columns, Row, Table, find_table, plain
from runner.annotations.times import read_number
from runner.errors import UserError, some

_MODIFIERS = [f"Modifier #{number}" for number in range(1, 21)] + ["Modifiers"]
_COLUMNS: Columns = {
    "Media file name": ["Media file path", "Media file"],
    "Behavior type": ["Status"],
    **dict.fromkeys(["Behavior", "Time", "Start (s)", "Stop (s)", "Observation id", "Subject"], ()),
    **dict.fromkeys(["Source", "Time offset (s)", "Media duration (s)", "Total length", *_MODIFIERS], ()),
}
_NO_VIDEO = ("", "NA", "Not found", "LIVE")
_SLACK = 1.0  # seconds by which BORIS and another program may differ over a video's length


def find_boris(path: Path) -> Table | None:
    """The table in `path` if BORIS exported it, or else None."""
    table = find_table(path, _COLUMNS, required=("Behavior", "Media file name"))
    return (
        table
        if table and (_is_aggregated(table) or {"Time", "Behavior type"} <= set(table.headings))
        else None
    )


def read_boris(
    table: Table, tiers: Sequence[str], lengths: Mapping[str, float], folders: Sequence[Path]
) -> Annotations:
    """The state events of all subjects and observations, or of those that `tiers` names.

    Before version 8, an export of several videos lacks their `lengths`. Those that aren't given are taken
    from the videos, which are looked for beside the export and in `folders`.
    """
    unused = table.unused + [table.headings[name] for name in _MODIFIERS if _filled(table, name)]
    notes = [f"columns not used: {some(unused, 30)}"] if unused else []
    observations: dict[str, list[Row]] = defaultdict(list)
    for line, row in table.rows:
        if not row["Behavior"]:
            raise table.error(line, "the Behavior is empty")
        observations[row.get("Observation id", "")].append((line, row))
    chosen = _choose(table, tiers, notes)
    marks: list[Range] = []
    seen_in: dict[str, list[str]] = defaultdict(list)
    for name, rows in observations.items():
        if not (wanted := [(line, row) for line, row in rows if line in chosen]):
            continue
        playlist = _Playlist(table, rows, lengths, folders, notes)
        for event in _aggregated(table, wanted) if _is_aggregated(table) else _paired(table, wanted, notes):
            marks += playlist.place(event)
        notes += playlist.notes()
        for video in playlist.videos:
            seen_in[video].append(name)
    if shared := [f"{video} ({some(names)})" for video, names in seen_in.items() if len(names) > 1]:
        notes.append(
            f"several observations of a video are read together; --tier picks one: {some(shared, 4)}"
        )
    if "Time offset (s)" not in table.headings and not _titled(table, "Time offset (s)"):
        notes.append("this kind of export doesn't say whether a time offset was set; none is taken off")
    return collect(table.path, marks, notes, seen_in)


def _is_aggregated(table: Table) -> bool:
    return {"Start (s)", "Stop (s)"} <= set(table.headings)


def _filled(table: Table, column: str) -> list[str]:
    """The different values in a column, which the table may lack."""
    cells = (row[column] for _, row in table.rows) if column in table.headings else ()
    return list(filter(None, dict.fromkeys(cells)))


def _titled(table: Table, title: str) -> list[str]:
    """The values of a title above the header, where exports before version 8 describe the observation."""
    return [
        cells[1] for cells in table.titles if len(cells) > 1 and plain(cells[0]) == plain(title) and cells[1]
    ]


def _choose(table: Table, tiers: Sequence[str], notes: list[str]) -> set[int]:
    """The lines of the subjects and observations that `tiers` names; all, where it names none."""
    kinds = {column: _filled(table, column) for column in ("Subject", "Observation id")}
    picked = pick_tiers(
        table.path, tiers, [name for names in kinds.values() for name in names], "subject or observation"
    )
    rows = table.rows
    for column, names in kinds.items():
        if kept := set(names).intersection(picked):
            rows = [(line, row) for line, row in rows if row[column] in kept]
        elif column == "Subject" and len(names) > 1:
            notes.append(f"all subjects are read together; --tier picks some: {some(names)}")
    if len(rows) < len(table.rows):
        notes.append(f"{len(table.rows) - len(rows)} rows of other subjects or observations are left out")
    return {line for line, _ in rows}


def _aggregated(table: Table, rows: list[Row]) -> Iterator[Range]:
    for line, row in rows:
        start, end = (read_number(table, line, column, row[column]) for column in ("Start (s)", "Stop (s)"))
        if end < start:
            raise table.error(line, f"the stop, {row['Stop (s)']}, is before the start, {row['Start (s)']}")
        yield Range(row["Media file name"], start, end, row["Behavior"], f"line {line}")


def _paired(table: Table, rows: list[Row], notes: list[str]) -> Iterator[Range]:
    """Each START with the next STOP of the same subject, behavior and modifiers, and each POINT."""
    identity = [name for name in ("Subject", "Behavior", *_MODIFIERS) if name in table.headings]
    timed = sorted((read_number(table, line, "Time", row["Time"]), line, row) for line, row in rows)
    started: dict[tuple[str, ...], Range] = {}
    unpaired: list[str] = []
    for time, line, row in timed:
        key, kind = tuple(row[name] for name in identity), row["Behavior type"].upper()
        event = Range(row["Media file name"], time, time, row["Behavior"], f"line {line}")
        if kind == "POINT":
            yield event
        elif kind == "START":
            if key in started:
                unpaired.append(f"START of {event.label} ({started[key].place})")
            started[key] = event
        elif kind != "STOP":
            heading = table.headings["Behavior type"]
            raise table.error(line, f"{heading} must be START, STOP or POINT, got {row['Behavior type']!r}")
        elif key in started:
            yield started.pop(key)._replace(end=time)
        else:
            unpaired.append(f"STOP of {event.label} ({event.place})")
    if unpaired := unpaired + [f"START of {one.label} ({one.place})" for one in started.values()]:
        notes.append(f"rows that lack their other half are left out: {some(unpaired, 30)}")


class _Playlist:
    """The videos of one observation's first player, and where each lies on the observation's clock."""

    def __init__(
        self,
        table: Table,
        rows: list[Row],
        lengths: Mapping[str, float],
        folders: Sequence[Path],
        notes: list[str],
    ) -> None:
        self.table = table
        line, first = rows[0]
        offset = first.get("Time offset (s)") or next(iter(_titled(table, "Time offset (s)")), "0")
        self.offset = read_number(table, line, "Time offset (s)", offset)
        players = [
            player.partition(":")[2].split(";")
            for player in first.get("Source", "").split("|")
            if player.startswith("player #")
        ]
        players = players or [_titled(table, f"Player #{number}") for number in range(1, 9)]
        if others := [video for player in players[1:] for video in player]:
            notes.append(f"only player 1 is read, not {some(others)}")
        self.videos = [video.strip() for video in players[0]] or self._named(rows)
        if not self.videos:
            raise table.error(
                line, "the observation names no video; only one made from media files can be read"
            )
        stated = first.get("Media duration (s)", "").split("|")[0].split(";")
        if len(self.videos) > 1 and len(stated) == len(self.videos):
            before = [read_number(table, line, "Media duration (s)", cell) for cell in stated[:-1]]
        else:
            before = [self._length(video, lengths, folders) for video in self.videos[:-1]]
        self.starts = list(accumulate(before, initial=0.0))
        if not players[0]:
            self._check_complete(rows, lengths, folders)
        self.split: list[str] = []
        self.early: list[str] = []

    def place(self, event: Range) -> list[Range]:
        """An event in its video's own time. One that runs on into the next video is cut in two."""
        start, end = event.start - self.offset, event.end - self.offset
        if start < 0:
            self.early.append(event.place)
        pieces = [
            Range(video, round(max(start - first, 0), 6), round(min(end, last) - first, 6), *event[3:])
            for video, first, last in zip(self.videos, self.starts, [*self.starts[1:], math.inf], strict=True)
            if start < last and (first < end or first == start)
        ]
        if len(pieces) > 1:
            self.split.append(event.place)
        return pieces

    def notes(self) -> list[str]:
        """What `place` has had to cut."""
        causes = {
            "events that run on into the next video are cut in two": self.split,
            "what lies before the video's start, once the time offset is taken off, is left out": self.early,
        }
        return [f"{cause}: {some(places)}" for cause, places in causes.items() if places]

    def _time(self, line: int, row: dict[str, str]) -> float:
        column = "Start (s)" if _is_aggregated(self.table) else "Time"
        return read_number(self.table, line, column, row[column])

    def _named(self, rows: list[Row]) -> list[str]:
        """The videos that the rows name, in order of time: for an export that doesn't list the player's."""
        in_order = sorted(rows, key=lambda row: self._time(*row))
        names = dict.fromkeys(row["Media file name"] for _, row in in_order)
        return [name for name in names if name not in _NO_VIDEO]

    def _length(self, video: str, lengths: Mapping[str, float], folders: Sequence[Path]) -> float:
        if (length := self._known_length(video, lengths, folders)) is None:
            raise UserError(
                f"{self.table.path}: times run on from {video} into the next video, and the export lacks"
                " its length. Put the video beside it, or give `runner convert`"
                f" --length '{name_parts(video)[-1]}=SECONDS'"
            )
        return length

    def _known_length(
        self, video: str, lengths: Mapping[str, float], folders: Sequence[Path]
    ) -> float | None:
        if given := lengths.get(video) or lengths.get(name_parts(video)[-1]):
            return given
        if (path := search_videos([video], self.table.path, folders)[0].get(video)) is None:
            return None
        from vidsample import VideoError, probe

        try:
            return probe(path).duration
        except VideoError as error:
            raise UserError(str(error)) from error

    def _check_complete(self, rows: list[Row], lengths: Mapping[str, float], folders: Sequence[Path]) -> None:
        """Refuse times that miss the video that their row names: a video without events came before it."""
        last = self._known_length(self.videos[-1], lengths, folders) or math.inf
        spans = dict(
            zip(
                self.videos,
                zip(self.starts, [*self.starts[1:], self.starts[-1] + last], strict=True),
                strict=True,
            )
        )
        for line, row in rows:
            first, end = spans.get(video := row["Media file name"], (-math.inf, math.inf))
            if not first - _SLACK <= (time := self._time(line, row) - self.offset) <= end + _SLACK:
                raise self.table.error(
                    line,
                    f"{time:g} s is not in {video}, which plays from {first:g} to {end:g} s. Check the"
                    " videos' lengths; or if there are other videos or a time offset, export again with"
                    " BORIS 8 or later",
                )
