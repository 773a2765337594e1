"""Reading BORIS's exports of events: tabular (a row for each START and STOP) and aggregated."""

import math
from collections import defaultdict
from collections.abc import Mapping

from runner.annotations.boris_clock import SLACK, Coded, Playlist, choose, known_length, paired, raters
from runner.annotations.columns import NAME_COLUMNS, note_unused
from runner.annotations.drafts import Draft
from runner.annotations.names import name_parts
from runner.annotations.sheets import Sheet
from runner.annotations.tables import Columns, Row, Table, TableFinder, plain
from runner.annotations.times import read_number
from runner.errors import UserError, some

_MODIFIERS = [f"Modifier #{number}" for number in range(1, 21)] + ["Modifiers"]
_COLUMNS: Columns = {
    "Media file name": ["Media file path", "Media file", "path", *NAME_COLUMNS["path"]],
    "Behavior type": ["Status", "Event type"],
    "Behavior": ["Behaviour", "label"],
    "Time": ["Time (s)", "Time_Relative_sf"],
    "Comment": ["Comment start"],
    **dict.fromkeys(["Start (s)", "Stop (s)", "Observation id", "Subject", "Source", "Time offset (s)"], ()),
    **dict.fromkeys(["Media duration (s)", "Total length", *_MODIFIERS], ()),
}
_NO_VIDEO = ("", "NA", "Not found", "LIVE")
_KINDS = ("START", "STOP", "POINT")


def boris_tables(draft: Draft, sheet: Sheet) -> list[Table]:
    """The sheet's tables, if BORIS exported it or it has a row for each start and stop as those do."""

    def is_header(found: Mapping[str, int]) -> bool:
        tabular = "Time" in found and "Behavior type" in found
        return "Behavior" in found and (tabular or ("Start (s)" in found and "Stop (s)" in found))

    tables = TableFinder(_COLUMNS, is_header, draft.columns, _mended).tables(sheet)
    if not tables:
        return []
    table = tables[0]
    has_kinds = not _is_aggregated(table) and any(_kind(row) in _KINDS for _, row in table.rows)
    return tables if _is_export(table) or has_kinds else []


def read_boris(draft: Draft, table: Table) -> None:
    """Add the events of all subjects and observations, or of those that the user's tiers name."""
    draft.labels_are_typed = not _is_export(table)
    note_unused(draft, table, _MODIFIERS)
    rows: dict[str, list[Row]] = defaultdict(list)
    for line, row in table.rows:
        # In a table that BORIS didn't write, each video has its own clock.
        rows[row.get("Observation id" if _is_export(table) else "Media file name", "")].append((line, row))
    coded = choose(draft, {name: [_coded(table, *row) for row in own] for name, own in rows.items()})
    playlists = {name: _playlist(draft, table, rows[name]) for name, own in coded.items() if own}
    for name, rater in raters(draft, {name: one.videos for name, one in playlists.items()}).items():
        for event in coded[name] if _is_aggregated(table) else paired(draft, coded[name]):
            playlists[name].add(event, rater)
    if "Observation id" in table.headings and "Time offset (s)" not in table.headings:
        draft.note(
            "offset-unknown",
            "this kind of export doesn't say whether a time offset was set; none is taken off",
        )


def _mended(header: list[str]) -> list[str]:
    """A header without the clash of an independent variable that is named as one of BORIS's own columns.

    Variables come first, so of two like headings the last is BORIS's. A variable called Time may also take
    the place of that heading altogether, which leaves the header one short.
    """
    if "Observation id" not in header:
        return header
    kind = header.index("Behavior type") if "Behavior type" in header else len(header)
    if "Time" in header[:kind] and header[kind + 1 : kind + 2] == ["Media file name"]:
        header = [*header[: kind + 1], "Time", *header[kind + 1 :]]
    last = {plain(heading): place for place, heading in enumerate(header)}
    return [f"variable {one}" if one and last[plain(one)] > at else one for at, one in enumerate(header)]


def _is_aggregated(table: Table) -> bool:
    return "Start (s)" in table.headings and "Stop (s)" in table.headings


def _kind(row: Mapping[str, str]) -> str:
    return row["Behavior type"].upper().removeprefix("STATE ")


def _titled(table: Table, title: str) -> list[str]:
    """The values of a title above the header, where exports before version 8 describe the observation."""
    return [row[1] for row in table.titles if len(row) > 1 and plain(row[0]) == plain(title) and row[1]]


def _coded(table: Table, line: int, row: dict[str, str]) -> Coded:
    if not row["Behavior"]:
        raise table.error(line, "the Behavior is empty")
    if _is_aggregated(table):
        start, end = (read_number(table, line, column, row[column]) for column in ("Start (s)", "Stop (s)"))
        if end < start:
            raise table.error(line, f"the stop, {row['Stop (s)']}, is before the start, {row['Start (s)']}")
        kind = ""
    else:
        start = end = read_number(table, line, "Time", row["Time"])
        if (kind := _kind(row)) not in _KINDS:
            heading = table.headings["Behavior type"]
            raise table.error(line, f"{heading} must be START, STOP or POINT, got {row['Behavior type']!r}")
    modifiers = "|".join(row[name] for name in _MODIFIERS if name in row)
    subject, comment = row.get("Subject", ""), row.get("Comment", "")
    return Coded(start, end, subject, row["Behavior"], modifiers, comment, table.sheet.place(line), kind)


def _playlist(draft: Draft, table: Table, rows: list[Row]) -> Playlist:
    """The videos of one observation, from what the export says of its player, or else from its rows."""
    line, first = rows[0]
    offset = read_number(
        table,
        line,
        "Time offset (s)",
        first.get("Time offset (s)") or [*_titled(table, "Time offset (s)"), "0"][0],
    )
    players = [
        player.partition(":")[2].split(";")
        for player in first.get("Source", "").split("|")
        if player.startswith("player #")
    ] or [_titled(table, f"Player #{number}") for number in range(1, 9)]
    if others := [video for player in players[1:] for video in player]:
        draft.note("other-players", "only player 1 is read, not", *others)
    listed = [video.strip() for video in players[0]]
    timed = sorted(
        (_coded(table, *row).start - offset, row[0], row[1].get("Media file name", "")) for row in rows
    )
    named = list(dict.fromkeys(video for *_, video in timed if video not in _NO_VIDEO))
    if len(named) == len(listed) and {name_parts(one)[-1] for one in named}.isdisjoint(
        name_parts(one)[-1] for one in listed
    ):
        draft.note(
            "renamed-videos", "the rows name other videos than the player does, and theirs are used", *named
        )
        listed = named
    try:
        total = None if others else read_number(table, line, "Total length", first.get("Total length", ""))
    except UserError:
        total = None
    videos = listed or _unlisted(draft, named, total) or [draft.only_video()]
    stated = first.get("Media duration (s)", "").split("|")[0].split(";")
    lengths: list[float | None] = [None] * len(videos)
    if len(stated) == len(videos) and not set(stated) & set(_NO_VIDEO):
        lengths = [read_number(table, line, "Media duration (s)", cell) for cell in stated]
    elif listed and len(videos) == 1:
        lengths = [total]
    playlist = Playlist(draft, videos, lengths, offset)
    if not listed and named:
        _check_times(table, playlist, timed)
    return playlist


def _is_export(table: Table) -> bool:
    """Whether the table has a heading that only BORIS writes."""
    video = plain(table.headings.get("Media file name", ""))
    return "Observation id" in table.headings or video.startswith("mediafile")


def _unlisted(draft: Draft, named: list[str], total: float | None) -> list[str]:
    """The player's videos, where an export names only those with events. `total` is their whole length."""
    if not named or total is None:
        return named
    given = {name_parts(video)[-1]: video for video in named} | {video: video for video in named}
    if len(draft.lengths) > len(named) and abs(sum(draft.lengths.values()) - total) <= SLACK * len(
        draft.lengths
    ):
        ordered = [given.get(name, name) for name in draft.lengths]
        if set(named) <= set(ordered):
            draft.used.update(f"--length {name}" for name in draft.lengths)
            return ordered
    lengths = [known_length(draft, video) for video in named]
    if None in lengths:
        text = (
            "this export names only the videos that have events; put them beside it, so that their lengths"
            " can show whether one without events came first"
        )
        draft.note("lengths-unchecked", text)
    elif (lacking := total - sum(filter(None, lengths))) > SLACK * len(named):
        raise UserError(
            f"{draft.path}: the Total length is {lacking:g} s more than that of {some(named)}, so the player"
            " had a video without events, which may have come first. Give every video in the order of"
            " playing, as --length first.mp4=SECONDS --length second.mp4=SECONDS, or read the .boris project"
            " instead"
        )
    return named


def _check_times(table: Table, playlist: Playlist, timed: list[tuple[float, int, str]]) -> None:
    """Refuse times that miss the video that their row names: a video without events came before it."""
    edges = playlist.edges
    last = edges[-2] + (known_length(playlist.draft, playlist.videos[-1]) or math.inf)
    spans = dict(zip(playlist.videos, zip(edges, [*edges[1:-1], last], strict=False), strict=True))
    for time, line, video in timed:
        first, end = spans.get(video, (-math.inf, math.inf))
        if not first - SLACK <= time <= end + SLACK:
            raise table.error(
                line,
                f"{time:g} s is not in {video}, which plays from {first:g} to {end:g} s. Check the videos'"
                " lengths; or if there are other videos or a time offset, read the .boris project instead",
            )
