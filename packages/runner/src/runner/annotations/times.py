"""The times in a table: which columns hold them, in what unit, and how they are written."""

import math
import re
import unicodedata

from runner.annotations.tables import Columns, Table, plain
from runner.errors import UserError

MAX_SECONDS = 10_000_000  # 115 days; more is a clock's time, not a place in a video

_SIDES = {"start": ("start", "begin", "onset"), "end": ("end", "stop", "offset", "finish")}
_UNITS = {  # best first, for a table that gives its times in several
    "seconds": ("", "s", "sec", "secs", "second", "seconds", "ss.msec", "mm:ss", "hh:mm:ss", "hh:mm:ss.ms"),
    "milliseconds": ("ms", "msec", "millis", "milliseconds"),
    "minutes": ("min", "mins", "minutes"),
    "frames": ("frame", "frames", "frame number", "frame index", "frame idx", "frame id"),
    "unknown": ("index", "idx", "pos", "position"),
}
_VAGUE = {"start": ("from", "first", "in"), "end": ("to", "last", "out"), "duration": ("length",)}
_SECONDS_IN = {"seconds": 1.0, "milliseconds": 0.001, "minutes": 60.0}
_TIME = re.compile(r"(?:(?:(\d+):)?(\d+):)?(-?\d*[.,]?\d+|\d+\.) ?(s|secs?|seconds?)?", re.ASCII)
_GROUPED = re.compile(r"\d{1,3}(?:(,)\d{3})+\.\d+|\d{1,3}(?:(\.)\d{3})+,\d+|\d{1,3}(?:( )\d{3})+(?:[.,]\d+)?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")


def _headings(column: str) -> dict[str, str]:
    """Every heading of a column of times, with its unit: "time_start", "Onset (ms)", "last frame"."""
    units: dict[str, str] = {}
    for unit, words in _UNITS.items():
        for side in (*_SIDES.get(column, (column,)), *_VAGUE[column]):
            for time in ("", "time", "timestamp", "t"):
                for word in words:
                    said = unit if time or word or side not in _VAGUE[column] else "unknown"
                    for heading in (side + time + word, time + side + word, word + side + time):
                        units.setdefault(plain(heading), said)
    return dict(sorted(units.items(), key=lambda item: item[1] == "unknown"))


_UNIT_OF = {column: _headings(column) for column in _VAGUE}
TIME_COLUMNS: Columns = {**{name: list(units) for name, units in _UNIT_OF.items()}, "fps": ["frame rate"]}


def check_fps(fps: float | None) -> None:
    """Raise `UserError` unless `fps` is None or a frame rate."""
    if fps is not None and not 0 < fps < math.inf:
        raise UserError(f"the frame rate must be a number above 0, got {fps}")


def read_times(table: Table, fps: float | None = None) -> list[tuple[float, float] | None]:
    """The start and end of each row of a table read with `TIME_COLUMNS`, in seconds; None for no times.

    Frames count from 0 and include the last, at the rate in an `fps` column, or else at `fps`.
    """
    check_fps(fps)
    second = "end" if "end" in table.headings else "duration"
    if ("start" in table.headings) != (second in table.headings):
        present, lacking = ("start", "end") if "start" in table.headings else (second, "start")
        raise UserError(
            f"{table.path} has the column {table.headings[present]!r}, but none for the {lacking}"
        )
    if "start" not in table.headings:
        return [None] * len(table.rows)
    _check_decimal_marks(table, "start", second)
    spans: list[tuple[float, float] | None] = []
    starts, ends = _seconds(table, "start", fps), _seconds(table, second, fps)
    for (line, row), start, end in zip(table.rows, starts, ends, strict=True):
        if start is None and end is None:
            spans.append(None)
        elif start is None or end is None:
            raise table.error(line, f"the {'start' if start is None else second} is empty")
        elif (end := end if second == "end" else round(start + end, 6)) < start:
            raise table.error(line, f"the end, {row[second]}, is before the start, {row['start']}")
        else:
            spans.append((start, end))
    return spans


def counts_frames(table: Table) -> bool:
    """Whether the times of a table read with `TIME_COLUMNS` are frame numbers."""
    return any(_unit(table, column) == "frames" for column in ("start", "end") if column in table.headings)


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


def _check_decimal_marks(table: Table, *columns: str) -> None:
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
    if (points or table.delimiter != ";") and all(_THOUSANDS.fullmatch(one) for _, one in commas):
        either = f"{cell.replace(',', '.')} or {cell.replace(',', '')}"
        raise table.error(line, f"{cell!r} could be {either}; write it as one of those")


def _unit(table: Table, column: str) -> str:
    return _UNIT_OF[column][plain(table.headings[column])]


def _seconds(table: Table, column: str, fps: float | None) -> list[float | None]:
    heading, unit = table.headings[column], _unit(table, column)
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
                f"{table.path}: the column {heading!r} could hold seconds or frames;"
                f" name it {column}_seconds or {column}_frame"
            )
        elif ":" in cell or cell[-1].isalpha():
            raise table.error(line, f"{heading} is {cell!r}, which is no number of {unit}")
        elif unit == "frames":
            time = (time + (column == "end")) / _frame_rate(table, line, row, fps)
        else:
            time *= _SECONDS_IN[unit]
        if not 0 <= time <= MAX_SECONDS:
            rule = f"times count from the video's first frame, up to {MAX_SECONDS:,} s"
            raise table.error(line, f"{heading} is {cell}, but {rule}")
        times.append(round(time, 6))
    return times


def _frame_rate(table: Table, line: int, row: dict[str, str], fps: float | None) -> float:
    rate = read_number(table, line, "fps", row["fps"]) if row.get("fps") else fps
    if rate is None:
        raise UserError(f"{table.path} counts frames; give their rate with --fps, or in a column named fps")
    if rate <= 0 or rate != (fps or rate):
        raise table.error(line, f"the fps is {row['fps']}" + (f", but --fps is {fps:g}" if fps else ""))
    return rate
