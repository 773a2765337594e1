"""Reading a table with one time in each row: a row for each frame or step, or a row for each point event.

A step's behaviours are in a column of labels, or in a column of 0 and 1 for each, as DeepEthogram writes
them.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from statistics import median

from runner.annotations.columns import NAME_COLUMNS, frame_rates, note_unused, picked_rows
from runner.annotations.drafts import Draft
from runner.annotations.record import Event, Origin
from runner.annotations.runs import Step, add_steps
from runner.annotations.sheets import Sheet
from runner.annotations.tables import Columns, Table, TableFinder, plain
from runner.annotations.text import clean_label
from runner.annotations.times import TIME_COLUMNS, check_decimal_marks, is_frame_heading, read_times, unit_of
from runner.errors import UserError

COLUMNS: Columns = {
    **NAME_COLUMNS,
    "time": TIME_COLUMNS["time"],
    **dict.fromkeys(("background", "watched", "guessed", "model", "status", "probability"), ()),
}
LABEL_PREFIX = "label="  # before a behaviour whose name is also a heading of COLUMNS
GUESS_SEPARATOR = " + "

_ON, _UNLABELLED = {"1", "1.0", "1,0", "true"}, {"-1", "-1.0"}
_FLAGS = _ON | _UNLABELLED | {"0", "0.0", "0,0", "false", ""}
_INDEX_HEADINGS = ("", "unnamed0", "index")  # as pandas and R head the rows' numbers
_FEWEST_STEPS = 10  # fewer evenly spaced rows of labels may as well be point events
_LONGEST_FRAME = 0.11  # seconds; nobody marks points this fast
_EDGES = {"start", "stop", "end", "on", "off", "onset", "offset", "begin", "state start", "state stop"}


def step_tables(draft: Draft, sheet: Sheet) -> list[Table]:
    """The sheet's tables of this kind: with a time and labels, or else with columns of 0 and 1."""
    rules: list[Callable[[Mapping[str, int]], bool]] = [
        lambda found: "time" in found and "label" in found,
        lambda found: "time" in found or "background" in found,
        lambda _: True,
    ]
    for rule in rules:
        try:
            tables = TableFinder(COLUMNS, rule, draft.columns).tables(sheet)
        except UserError:
            if rule is rules[0]:
                raise
        else:
            if tables and (rule is rules[0] or _holds_flags(tables[0])):
                return tables
    return []


def read_steps(draft: Draft, table: Table) -> None:
    """Add a table's events. Evenly spaced rows are steps, and their time was watched. Others are points."""
    lines = picked_rows(draft, table)
    flags = {} if "label" in table.headings and "guessed" not in table.headings else _flag_columns(table)
    times, used = _times(draft, table)
    _refuse_slips(table, flags)
    groups: dict[tuple[str, str], list[Step]] = defaultdict(list)
    known: dict[tuple[str, ...], tuple[frozenset[tuple[str, bool]], bool]] = {}  # most rows are like others
    own = [
        table.header.places[name]
        for name in ("label", "guessed", "watched", "status", "probability")
        if name in table.headings
    ]
    numbers = [
        place
        for place, heading in table.others.items()
        if is_frame_heading(heading) and all(map(str.isdecimal, table.column(place)))
    ]
    frames = map(float, table.column(numbers[0])) if numbers else [None] * len(times)
    for (line, row), time, frame, cells in zip(
        table.rows, times, frames, zip(*map(table.column, [*flags, *own]), strict=True), strict=True
    ):
        if cells not in known:
            known[cells] = _labels(row, dict(zip(flags.values(), map(str.lower, cells), strict=False)))
        if line in lines:
            groups[row["path"], row.get("subject", "")].append(Step(time, *known[cells], line, frame))
            if "guessed" in row and row.get("model"):
                draft[row["path"]].model = row["model"]
    for (video, subject), steps in groups.items():
        steps.sort(key=lambda step: step.time)
        is_full = all(step.labels for step in steps)
        if flags or "watched" in table.headings or _evenly_spaced(steps, _FEWEST_STEPS if is_full else 2):
            add_steps(draft, video, steps, subject=subject, place=table.sheet.place)
        else:
            _refuse_starts_and_stops(table)
            if blank := next((line for line, row in table.rows if not row.get("label")), None):
                raise table.error(
                    blank, "the label is empty, and the rows aren't evenly spaced as frames are"
                )
            draft.note("points", "rows with one time each, unevenly spaced, are read as point events")
            for time, labels, _, line, _ in steps:
                for label, is_guess in labels:
                    origin: Origin = "model" if is_guess else "person"
                    draft.add(Event(video, time, time, label, subject, origin, place=table.sheet.place(line)))
    note_unused(
        draft, table, ["rater", *["model"] * ("guessed" not in table.headings)], [*flags, *used, *numbers]
    )


def _labels(row: Mapping[str, str], flags: Mapping[str, str]) -> tuple[frozenset[tuple[str, bool]], bool]:
    """A row's labels, each with whether it is a guess, and whether a person watched the row."""
    labels = [label for label, cell in flags.items() if cell in _ON] if flags else [row.get("label", "")]
    kept = [clean_label(label) for label in labels if label and (flags or label.lower() != "background")]
    status = row.get("status", "").lower()
    if status == "unreviewed" or (row.get("probability") and not status):
        return frozenset((label, True) for label in kept), False
    guessed = f"{GUESS_SEPARATOR}{row.get('guessed', '')}{GUESS_SEPARATOR}"
    watched = row.get("watched", "1").lower() in _ON and _UNLABELLED.isdisjoint(flags.values())
    return frozenset(
        (one, f"{GUESS_SEPARATOR}{one}{GUESS_SEPARATOR}" in guessed) for one in kept if status != "deleted"
    ), watched


def _flag_columns(table: Table) -> dict[int, str]:
    """The label of each other column that has a heading, and holds only 0 and 1."""
    return {
        place: heading.removeprefix(LABEL_PREFIX)
        for place, heading in table.others.items()
        if plain(table.header.cells[place]) not in (*_INDEX_HEADINGS, *TIME_COLUMNS["time"])
        and _FLAGS.issuperset(map(str.lower, set(table.column(place))))
    }


def _holds_flags(table: Table) -> bool:
    """Whether a table is a row for each frame, and not some other that has a column of 0 and 1."""
    if not (flags := _flag_columns(table)) or "label" in table.headings:
        return "guessed" in table.headings or {"time", "watched"} <= table.headings.keys()
    rest = set(table.others) - set(flags)
    if not rest or (_has_index(table) and len(table.records) >= _FEWEST_STEPS):
        return True
    return "time" in table.headings and not any(
        plain(table.others[place]) in (*TIME_COLUMNS["end"], *TIME_COLUMNS["duration"]) for place in rest
    )


def _has_index(table: Table) -> bool:
    return plain(table.header.cells[0]) in _INDEX_HEADINGS and all(map(str.isdecimal, table.column(0)))


def _times(draft: Draft, table: Table) -> tuple[list[float], list[int]]:
    """Each row's time in seconds, and the indices of unknown columns that were read for it."""
    rate = frame_rates(draft, table)
    if "time" in table.headings and (unit := unit_of(table, "time", draft.columns)) != "frames":
        check_decimal_marks(table, "time")
        times = read_times(table, "time", unit, rate)
    else:
        if "time" in table.headings:
            frames = read_times(table, "time", "frames", lambda *_: 1.0)
        elif _has_index(table):
            frames = [float(cell) for cell in table.column(0)]
        else:
            frames = [float(number) for number in range(len(table.rows))]
        if first := int(frames[:2] == [1, 2] and 0 not in frames):
            draft.note("frames-from-1", "the first row is frame 1, so frames are taken to count from 1")
        times = [
            None if frame is None else round((frame - first) / rate(*row), 6)
            for frame, row in zip(frames, table.rows, strict=True)
        ]
    if None in times:
        raise table.error(table.rows[times.index(None)][0], f"the {table.headings['time']} is empty")
    return [time or 0.0 for time in times], [0] * _has_index(table)


def _evenly_spaced(steps: Sequence[Step], fewest: int) -> bool:
    gaps = [b.time - a.time for a, b in pairwise(steps) if b.time > a.time]
    if len(gaps) + 1 < fewest:
        return False
    usual = median(gaps)
    slack = max(
        0.011, usual / 2 * (usual < _LONGEST_FRAME)
    )  # times may have two decimals, and cameras jitter
    return sum(abs(gap - usual) <= slack for gap in gaps) >= 0.8 * len(gaps)


def _refuse_starts_and_stops(table: Table) -> None:
    """Refuse to read as points what another column shows to be the starts and ends of events."""
    status = {table.header.places["status"]: table.headings["status"]} if "status" in table.headings else {}
    for place, heading in (table.others | status).items():
        if len(_EDGES.intersection(map(str.lower, table.column(place)))) > 1:
            way = f"write START and STOP in it, and give --column 'status={heading}'"
        elif plain(heading) in (*TIME_COLUMNS["end"], *TIME_COLUMNS["duration"]):
            way = f"give --column 'start={table.headings['time']}'"
        else:
            continue
        raise UserError(f"{table.sheet.path}: to read {heading!r} as the events' ends, {way}")


def _refuse_slips(table: Table, flags: Mapping[int, str]) -> None:
    """Refuse a column of 0 and 1 with a stray word in it, which would otherwise lose a whole behaviour."""
    for place in table.others.keys() - flags.keys() if flags else ():
        cells = table.column(place)
        strays = [index for index, cell in enumerate(cells) if cell.lower() not in _FLAGS]
        if 0 < len(strays) <= len(cells) / 10 and "0" in cells and not cells[strays[0]][-1].isdigit():
            raise table.error(
                table.records[strays[0]][0], f"{table.others[place]} is {cells[strays[0]]!r}; write 0 or 1"
            )
