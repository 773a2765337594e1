"""The project's one table reader: it takes tables as people and spreadsheets save them."""

import csv
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from runner.annotations.sheets import Sheet
from runner.errors import UserError, some

Columns = Mapping[str, Sequence[str]]  # a column's name in the code -> other headings it has, best first
Row = tuple[int, dict[str, str]]  # the line it starts on, and its cell in each column that was found

MAX_COLUMNS = 16_384  # as many as Excel has
_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 500  # lines; BORIS writes a line above the header for each video and variable
_QUOTED_FORMULA = re.compile(r"'+[=+\-@\t\r]")  # what `runner.files.as_text` makes of "=1+1"
_WORD = re.compile(r"[^\W\d_eE]")  # a letter that no number has


class Header(NamedTuple):
    """A row of headings, and which of them are known."""

    line: int
    delimiter: str
    cells: list[str]
    places: dict[str, int]  # each column that was found -> its index


@dataclass(frozen=True)
class Table:
    """The filled rows below a header, with their cells stripped."""

    sheet: Sheet
    header: Header
    records: list[tuple[int, list[str]]]  # each row's line and cells; it may be shorter than the header

    @cached_property
    def headings(self) -> dict[str, str]:
        """Each column that was found, with its heading as the file spells it."""
        return {name: self.header.cells[place] for name, place in self.header.places.items()}

    @cached_property
    def rows(self) -> list[Row]:
        places = self.header.places.items()
        return [
            (line, {name: cells[at] if at < len(cells) else "" for name, at in places})
            for line, cells in self.records
        ]

    @cached_property
    def others(self) -> dict[int, str]:
        """The other columns that hold something: the heading at each index."""
        filled = {place for _, cells in self.records for place, cell in enumerate(cells) if cell}
        places = sorted(filled.difference(self.header.places.values()))
        return {place: self.header.cells[place] or f"column {place + 1}" for place in places}

    @cached_property
    def titles(self) -> list[list[str]]:
        """The rows above the header."""
        above = self.sheet.lines[: min(self.header.line - 1, _HEADER_WITHIN)]
        return [_split(line, self.header.delimiter) for line in above]

    def column(self, place: int) -> list[str]:
        """Every row's cell at an index."""
        return [cells[place] if place < len(cells) else "" for _, cells in self.records]

    def error(self, line: int, cause: str) -> UserError:
        """An error to raise, which names the file and the line."""
        return self.sheet.error(line, cause)


@lru_cache(maxsize=2**16)
def plain(heading: str) -> str:
    """A heading's letters and digits in lower case, by which it is matched: "Start (s)" -> "starts"."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading).casefold())


class TableFinder:
    """Finds tables by their headings. Cells may be parted by commas, semicolons, tabs or bars.

    Args:
        columns: which columns to read, and under which other headings each may stand, such as
            `{"path": ["file"], "label": []}`.
        is_header: whether a row with these columns is the header.
        chosen: the user's own headings, by any usual heading of the column: `{"label": "type"}`.
        mend: corrects a row before it is tried as a header.
    """

    def __init__(
        self,
        columns: Columns,
        is_header: Callable[[Mapping[str, int]], bool],
        chosen: Mapping[str, str] | None = None,
        mend: Callable[[list[str]], list[str]] = list,
    ) -> None:
        self._is_header, self._mend = is_header, mend
        self._known = {
            plain(heading): (rank, name)
            for name, others in columns.items()
            for rank, heading in reversed(list(enumerate([name, *others])))
        }
        names = {plain(own): self._known.get(plain(usual)) for usual, own in (chosen or {}).items()}
        self._known |= {own: (-1, found[1]) for own, found in names.items() if found}

    def tables(self, sheet: Sheet) -> list[Table]:
        """The table below the first header, if any; and a further one wherever a header comes again."""
        header = next((one for one in self.headers(sheet) if self._is_header(one.places)), None)
        if header is None:
            return []
        tables = [Table(sheet, header, [])]
        for line, cells in _records(sheet, header):
            if not any(cell[:1].isdigit() for cell in cells):
                again = self._header(line, header.delimiter, cells)
                if self._is_header(again.places) and (again.places or again.cells == header.cells):
                    tables.append(Table(sheet, again, []))
                    continue
            if any(cells[(width := len(tables[-1].header.cells)) :]):
                raise sheet.error(line, f"more cells than the header; quote a {header.delimiter!r}")
            tables[-1].records.append((line, cells[:width]))
        for table in tables:
            _check_doubles(table)
        return tables

    def headers(self, sheet: Sheet) -> Iterator[Header]:
        """Each of the first lines that has a word, as a header: once for each delimiter in it."""
        # In a workbook, a cell to the right of the last heading is a column like any other.
        width = max((text.count("\t") + 1 for text in sheet.lines), default=0) if sheet.name else 0
        for line, text in enumerate(sheet.lines[:_HEADER_WITHIN], 1):
            if _WORD.search(text):
                for delimiter in "\t" if sheet.name else [one for one in _DELIMITERS if one in text] or ",":
                    if len(cells := _split(text, delimiter)) > MAX_COLUMNS:
                        raise sheet.error(line, f"too many columns: the limit is {MAX_COLUMNS:,}")
                    yield self._header(line, delimiter, cells + [""] * (width - len(cells)))

    def missing(self, sheet: Sheet, required: Sequence[str]) -> UserError:
        """The error for a sheet without the `required` columns. It says what the likeliest header lacks."""
        if not any(map(str.strip, sheet.lines)):
            return UserError(f"{sheet.path} is empty")
        needed = f"{', '.join(required[:-1])} and {required[-1]}"
        message = f"{sheet.path} needs a header row with the columns {needed}"
        best = max(self.headers(sheet), key=lambda one: (len(one.places), len(one.cells)), default=None)
        if best and (lacking := [name for name in required if name not in best.places]):
            message += (
                f"; {sheet.place(best.line)} has {some(repr(one[:40]) for one in best.cells if one)}, but no"
                f" {' or '.join(lacking)}. Name a column that is headed otherwise with"
                f" --column {lacking[0]}=HEADING"
            )
        return UserError(message)

    def _header(self, line: int, delimiter: str, cells: list[str]) -> Header:
        cells = self._mend([cell.removeprefix("\ufeff").strip('"') for cell in cells])
        matches = [(*self._known[key], at) for at, key in enumerate(map(plain, cells)) if key in self._known]
        return Header(line, delimiter, cells, {name: at for _, name, at in sorted(matches, reverse=True)})


def _split(line: str, delimiter: str) -> list[str]:
    reader = csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True)
    return [_unquoted(cell) for cell in next(reader, [])]


def _records(sheet: Sheet, header: Header) -> Iterator[tuple[int, list[str]]]:
    """The filled rows below a header, with the line that each starts on."""
    reader = csv.reader(sheet.lines[header.line :], delimiter=header.delimiter, skipinitialspace=True)
    stray = 'a " opens a cell that runs on over the rows below; remove it, or close it'
    line = header.line + 1
    try:
        for record in reader:
            last = header.line + reader.line_num
            if last > line and _swallows_rows(sheet.lines[line - 1 : last], header):
                raise sheet.error(line, stray)
            cells = [_unquoted(cell) if "'" in cell else cell.strip() for cell in record]
            if any(cells):
                yield line, cells
            line = last + 1
    except csv.Error as error:  # the only one left is a cell over the module's limit
        raise sheet.error(line, stray if '"' in sheet.lines[line - 1] else str(error)) from error


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    return cell[1:] if _QUOTED_FORMULA.match(cell) else cell


def _swallows_rows(lines: list[str], header: Header) -> bool:
    """Whether a record of several lines comes of a stray quote, and not of a cell with a line break."""
    delimiter = header.delimiter
    try:
        list(csv.reader(map(str.rstrip, lines), delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return True
    # Two stray quotes can close each other. Then several of the lines are whole rows on their own.
    return sum(line.count(delimiter) >= len(header.cells) - 1 for line in lines) > 1


def _check_doubles(table: Table) -> None:
    """Refuse two columns of one heading that disagree, since either could be meant."""
    headed = defaultdict(list)
    for place, heading in enumerate(table.header.cells):
        headed[plain(heading)].append(place)
    for place in table.header.places.values():
        for other in headed[plain(heading := table.header.cells[place])]:
            if other in table.others:
                pairs = zip(table.column(place), table.column(other), strict=True)
                if any(second not in ("", first) for first, second in pairs):
                    cause = f"columns {place + 1} and {other + 1} are both headed {heading!r}"
                    raise table.error(table.header.line, f"{cause}; rename or remove one")
