"""The project's one CSV reader: it takes tables as people and spreadsheets save them."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from runner.annotations.text import read_text
from runner.errors import UserError, some

Columns = Mapping[str, Sequence[str]]  # a column's name in the code -> other headings it has, best first
Row = tuple[int, dict[str, str]]  # the line it starts on, and its cell in each column that was found

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 500  # lines; BORIS writes a line above the header for each video and variable
_QUOTED_FORMULA = re.compile(r"'+[=+\-@\t\r]")  # what `runner.files.as_text` makes of "=1+1"


@dataclass(frozen=True)
class Table:
    """The filled rows below a header. Cells are stripped, and a short row is filled up with ""."""

    path: Path
    delimiter: str
    titles: list[list[str]]  # the rows above the header
    headings: dict[str, str]  # each column that was found -> its heading, as the file spells it
    rows: list[Row]
    unused: list[str]  # the headings of other columns that hold something

    @property
    def notes(self) -> list[str]:
        """A sentence that names the unused columns, if there are any."""
        return [f"{self.path}: columns not used: {some(self.unused, 30)}"] if self.unused else []

    def error(self, line: int, cause: str) -> UserError:
        """An error to raise, which names the file and the line."""
        return UserError(f"{self.path}, line {line}: {cause}")


def plain(heading: str) -> str:
    """A heading's letters and digits in lower case, by which it is matched: "Start (s)" -> "starts"."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading).casefold())


def read_table(path: Path, columns: Columns, required: Sequence[str]) -> Table:
    """Read a UTF-8 table whose cells are parted by commas, semicolons, tabs or bars.

    `columns` says which columns to read, and under which other headings each may stand, such as
    `{"path": ["file"], "label": []}`. The header is the first row that has all the `required` ones.
    Raises `UserError`, with the line, for a stray quote, a row wider than the header, or a doubled column.
    """
    if (table := find_table(path, columns, required)) is None:
        raise missing_header(path, columns, required)
    return table


def find_table(path: Path, columns: Columns, required: Sequence[str]) -> Table | None:
    """As `read_table`, but None if no row has the `required` columns."""
    lines = io.StringIO(read_text(path)).readlines()
    for index, delimiter, header, places in _possible_headers(lines, columns):
        if all(name in places for name in required):
            records = list(_records(path, lines, index + 1, delimiter, len(header)))
            _check_doubles(path, index + 1, header, places, records)
            return Table(
                path,
                delimiter,
                titles=[_split(line, delimiter) for line in lines[:index]],
                headings={name: header[place] for name, place in places.items()},
                rows=[(line, {name: cells[at] for name, at in places.items()}) for line, cells in records],
                unused=[
                    heading or f"column {place + 1}"
                    for place, heading in enumerate(header)
                    if place not in places.values() and any(cells[place] for _, cells in records)
                ],
            )
    return None


def missing_header(path: Path, columns: Columns, required: Sequence[str]) -> UserError:
    """The error for a table without the `required` columns. It says what the likeliest header lacks."""
    text = read_text(path)
    if not text.strip():
        return UserError(f"{path} is empty")
    message = f"{path} needs a header row with the columns {', '.join(required[:-1])} and {required[-1]}"
    headers = _possible_headers(io.StringIO(text).readlines(), columns)
    if best := max(headers, key=lambda header: len(header[3]), default=None):
        index, _, header, places = best
        lacking = " or ".join(name for name in required if name not in places)
        message += f"; line {index + 1} has {some(map(repr, filter(None, header)))}, but no {lacking}"
    return UserError(message)


def _possible_headers(
    lines: list[str], columns: Columns
) -> Iterator[tuple[int, str, list[str], dict[str, int]]]:
    """Lines with a known heading: the index, the delimiter, the cells, and the place of each column."""
    known = {
        plain(heading): (rank, name)
        for name, others in columns.items()
        for rank, heading in reversed(list(enumerate([name, *others])))
    }
    for index, line in enumerate(lines[:_HEADER_WITHIN]):
        for delimiter in [one for one in _DELIMITERS if one in line] or ",":
            cells = _split(line, delimiter)
            matches = [(*known[key], place) for place, key in enumerate(map(plain, cells)) if key in known]
            if matches:
                yield index, delimiter, cells, {name: at for _, name, at in sorted(matches, reverse=True)}


def _split(line: str, delimiter: str) -> list[str]:
    reader = csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True)
    return [cell.strip() for cell in next(reader)]


def _records(
    path: Path, lines: list[str], skip: int, delimiter: str, width: int
) -> Iterator[tuple[int, list[str]]]:
    """The filled rows after the first `skip` lines, each `width` cells wide, with the line it starts on."""
    reader = csv.reader(lines[skip:], delimiter=delimiter, skipinitialspace=True)
    stray = 'a " opens a cell that runs on over the rows below; remove it, or close it'
    line = skip + 1
    try:
        for record in reader:
            last = skip + reader.line_num
            if last > line and _swallows_rows(lines[line - 1 : last], delimiter, width):
                raise UserError(f"{path}, line {line}: {stray}")
            cells = [_unquoted(cell) if "'" in cell else cell.strip() for cell in record]
            if len(cells) != width:
                if any(cells[width:]):
                    raise UserError(f"{path}, line {line}: more cells than the header; quote a {delimiter!r}")
                cells = (cells + [""] * width)[:width]
            if any(cells):
                yield line, cells
            line = last + 1
    except csv.Error as error:  # the only one left is a cell over the module's limit
        cause = stray if '"' in lines[line - 1] else str(error)
        raise UserError(f"{path}, line {line}: {cause}") from error


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    return cell[1:] if _QUOTED_FORMULA.match(cell) else cell


def _swallows_rows(lines: list[str], delimiter: str, width: int) -> bool:
    """Whether a record of several lines comes of a stray quote, and not of a cell with a line break."""
    try:
        list(csv.reader(map(str.rstrip, lines), delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return True
    # Two stray quotes can close each other. Then several of the lines are whole rows on their own.
    return sum(line.count(delimiter) >= width - 1 for line in lines) > 1


def _check_doubles(
    path: Path, line: int, header: list[str], places: dict[str, int], records: list[tuple[int, list[str]]]
) -> None:
    """Refuse two columns of one heading that disagree, since either could be meant."""
    for place in places.values():
        for other, heading in enumerate(header):
            doubled = other != place and plain(heading) == plain(header[place])
            if doubled and any(cells[other] not in ("", cells[place]) for _, cells in records):
                raise UserError(
                    f"{path}, line {line}: columns {place + 1} and {other + 1} are both headed {heading!r};"
                    " rename or remove one"
                )
