"""The times in a table: which columns hold them, in what unit, and how they are written."""

import math
import re
import unicodedata
from collections.abc import Callable, Mapping

from runner.annotations.tables import Columns, Table, plain
from runner.errors import UserError

MAX_SECONDS = 10_000_000  # 115 days; more is a clock's time, not a place in a video

_SIDES = {
    "start": (
        "start",
        "begin",
        "onset",
        "starting",
        "beginning",
        "event start",
        "segment start",
        "bout start",
    ),
    "end": ("end", "stop", "offset", "finish", "ending", "event end", "segment end", "bout end"),
    "duration": ("duration", "dur"),
    "time": ("",),  # of a row that has one time only
}
_UNITS = {  # best first, for a table that gives its times in several
    "seconds": (
        "",
        "s",
        "sec",
        "secs",
        "second",
        "seconds",
        "ss.msec",
        "mm:ss",
        "hh:mm:ss",
        "hh:mm:ss.ms",
        "min:sec",
        "m:ss",
        "h:mm:ss",
        "h:m:s",
    ),
    "milliseconds": ("ms", "msec", "millis", "milliseconds"),
    "minutes": ("min", "mins", "minutes"),
    "frames": (
        "frame",
        "frames",
        "frame number",
        "frame index",
        "frame idx",
        "frame id",
        "frame no",
        "frame num",
    ),
    "unknown": ("index", "idx", "pos", "position"),
}
_VAGUE = {"start": ("from", "first", "in"), "end": ("to", "last", "out"), "duration": ("length",), "time": ()}
_SECONDS_IN = {"seconds": 1.0, "milliseconds": 0.001, "minutes": 60.0}
_TIME = re.compile(r"(?:(?:(\d+):)?(\d+):)?(-?\d*[.,]?\d+|\d+\.) ?(s|secs?|seconds?)?", re.ASCII)
_GROUPED = re.compile(r"\d{1,3}(?:(,)\d{3})+\.\d+|\d{1,3}(?:(\.)\d{3})+,\d+|\d{1,3}(?:( )\d{3})+(?:[.,]\d+)?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")


def _headings(column: str) -> dict[str, str]:
    """Every heading of a column of times, with its unit: "time_start", "Onset (ms)", "last frame"."""
    units: dict[str, str] = {}
    for unit, words in _UNITS.items():
        for side in (*_SIDES[column], *_VAGUE[column]):
            for time in ("", "time", "timestamp", "t"):
                for word in words:
                    said = unit if time or word or side not in _VAGUE[column] else "unknown"
                    for heading in (side + time + word, time + side + word, word + side + time):
                        units.setdefault(plain(heading), said)
    known = {
        heading: unit for heading, unit in units.items() if heading and (unit, column) != ("unknown", "time")
    }
    return dict(sorted(known.items(), key=lambda item: item[1] == "unknown"))


_UNIT_OF = {column: _headings(column) for column in _VAGUE}
TIME_COLUMNS: Columns = {name: list(units) for name, units in _UNIT_OF.items()}


def unit_of(table: Table, column: str, chosen: Mapping[str, str]) -> str:
    """The unit of a column of times. `chosen` are the user's headings, such as `{"start_frame": "From"}`."""
    units, heading = _UNIT_OF[column], plain(table.headings[column])
    usual = next((plain(name) for name, own in chosen.items() if plain(own) == heading), heading)
    if usual == column and units.get(heading, "unknown") != "unknown":
        return units[heading]
    return units.get(usual, "seconds")


def is_frame_heading(heading: str) -> bool:
    """Whether a heading is that of a frame's number, such as "Frame index"."""
    return _UNIT_OF["time"].get(plain(heading)) == "frames"


def read_times(
    table: Table, column: str, unit: str, rate: Callable[[int, dict[str, str]], float]
) -> list[float | None]:
    """A column's times in seconds, with None for an empty cell.

    Frames count from 0, and an end includes its frame. `rate` gives the frame rate from a line and its row.
    """
    heading = table.headings[column]
    times: list[float | None] = []
    for line, row in table.rows:
        if not (cell := row[column]):
            times.append(None)
            continue
        time = read_number(table, line, column, cell)
        if unit == "seconds" or (unit != "frames" and ":" in cell):
            pass
        elif unit == "unknown":
            raise UserError(
                f"{table.sheet.path}: the column {heading!r} could hold seconds or frames; say which with"
                f" --column '{column}_seconds={heading}' or --column '{column}_frame={heading}'"
            )
        elif ":" in cell or cell[-1].isalpha():
            raise table.error(line, f"{heading} is {cell!r}, which is no number of {unit}")
        elif unit == "frames":
            time = (time + (column == "end")) / rate(line, row)
        else:
            time *= _SECONDS_IN[unit]
        if not 0 <= time <= MAX_SECONDS:
            rule = f"times count from the video's first frame, up to {MAX_SECONDS:,} s"
            raise table.error(line, f"{heading} is {cell}, but {rule}")
        times.append(round(time, 6))
    return times


def read_number(table: Table, line: int, column: str, cell: str) -> float:
    """A cell such as "75.5", "75,5", "1:15.5" or "0:01:15.5" as a number. It may be negative."""
    try:
        if math.isfinite(number := float(cell)):
            return number
    except ValueError:
        text = unicodedata.normalize("NFKC", cell)
        if grouped := _GROUPED.fullmatch(text):  # 1,234.5 or 1.234,5 or 1 234,5
            text = text.replace(next(filter(None, grouped.groups())), "")
        if match := _TIME.fullmatch(text):
            hours, minutes, rest, _ = match.groups()
            seconds = float(rest.replace(",", "."))
            if minutes is None or (0 <= seconds < 60 and (hours is None or int(minutes) < 60)):
                return int(hours or 0) * 3600 + int(minutes or 0) * 60 + seconds
    heading = table.headings.get(column, column)
    raise table.error(line, f"{heading} is {cell!r}; write a number such as 75.5, or 1:15.5")


def check_decimal_marks(table: Table, *columns: str) -> None:
    """Refuse numbers in which a comma or a point could part either decimals or thousands."""
    cells = [(line, row[name]) for line, row in table.rows for name in columns if "," in row[name]]
    commas = [(line, cell) for line, cell in cells if cell.rfind(",") > cell.rfind(".")]
    if not commas:
        return
    line, cell = commas[0]
    points = [
        row[name] for _, row in table.rows for name in columns if row[name].rfind(".") > row[name].rfind(",")
    ]
    if thousands := [one for one in points if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", one)]:
        raise table.error(line, f"{cell!r} has a decimal comma and {thousands[0]!r} a point; use one of them")
    if (points or table.header.delimiter != ";") and all(_THOUSANDS.fullmatch(one) for _, one in commas):
        either = f"{cell.replace(',', '.')} or {cell.replace(',', '')}"
        raise table.error(line, f"{cell!r} could be {either}; write it as one of those")
