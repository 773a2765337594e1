"""A text file or the sheets of a workbook, as lines that the one table reader can search."""

import csv
import datetime as dt
import io
import warnings
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runner.annotations.text import MAX_BYTES, check_file, read_text
from runner.errors import UserError

WORKBOOKS = (".xlsx", ".xlsm")


@dataclass(frozen=True)
class Sheet:
    """The lines of a table. A workbook's sheet has a `name`, and a line for each row, with tabs."""

    path: Path
    lines: list[str]
    name: str = ""
    is_list: bool = False  # whether it stands for a JSON list, with a line for each item below the header

    def place(self, line: int) -> str:
        """How messages name a line, which counts from 1."""
        if self.is_list:
            return f"item {line - 1}"
        return f"sheet {self.name}, row {line}" if self.name else f"line {line}"

    def error(self, line: int, cause: str) -> UserError:
        """An error to raise, which names the file and the line."""
        return UserError(f"{self.path}, {self.place(line)}: {cause}")


def text_sheet(path: Path, text: str) -> Sheet:
    """The sheet of a text that stands for the file `path`."""
    return Sheet(path, io.StringIO(text, newline=None).readlines())


def read_sheets(path: Path) -> list[Sheet]:
    """The sheets of a workbook that hold something, or the one sheet of a UTF-8 text file."""
    if path.suffix.lower() not in WORKBOOKS:
        return [text_sheet(path, read_text(path))]
    check_file(path)
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise UserError(f"{path} is too large: the limit is {MAX_BYTES // 2**20} MB, unpacked")
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and drop-down lists, which don't matter here
            book = load_workbook(file, read_only=True, data_only=True)
            sheets = [Sheet(path, _lines(one), one.title) for one in book.worksheets]
    except (UserError, PermissionError):
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise UserError(f"{path} can't be read as a workbook ({error}); save it again as .xlsx") from error
    return [sheet for sheet in sheets if any(map(str.strip, sheet.lines))] or [Sheet(path, [])]


def _lines(sheet: Any) -> list[str]:
    sheet.reset_dimensions()  # some programs state them wrongly
    rows = [[(cell.value, cell.number_format or "") for cell in row] for row in sheet.iter_rows()]
    # Excel takes a typed 1:15 for an hour and a quarter, and shows it as typed, but 25:30 as 25:30:00.
    minutes = any(_is_time(value) and "s" not in form.lower() for row in rows for value, form in row)
    return [_line(_shown(value, form, minutes) for value, form in row) for row in rows]


def _is_time(value: object) -> bool:
    return isinstance(value, dt.time | dt.timedelta)


def _shown(value: object, form: str, minutes: bool) -> str:
    """A cell as text. With `minutes`, what Excel holds as hours and minutes was typed as mm:ss."""
    if isinstance(value, dt.time):
        value = dt.datetime.combine(dt.date.min, value) - dt.datetime.min
    if isinstance(value, dt.timedelta):
        seconds = round(value.total_seconds(), 3)
        if minutes and seconds % 60 == 0 and ("s" not in form.lower() or seconds >= 24 * 3600):
            seconds /= 60
        return f"{seconds // 60:.0f}:{seconds % 60:06.3f}"
    if isinstance(value, float):
        return f"{value:.15g}"  # Excel's own precision, so that a computed 0.3 is not 0.30000000000000004
    return "" if value is None else " ".join(str(value).splitlines())


def _line(cells: Iterable[str]) -> str:
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="").writerow([*cells, "", ""])  # one empty cell is quoted
    return text.getvalue().rstrip("\t") + "\n"
