"""A table and its cells, written as text, Markdown or CSV."""

import csv
import io
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Self

from runner.files import as_text
from runner.terminal import printable


@dataclass(frozen=True)
class Accuracy:
    """In percent: one run's with its 95% interval, or the mean and standard deviation of several seeds."""

    value: float
    ci95: float | None = None
    sd: float | None = None
    seeds: int | None = None  # None for a model that wasn't trained

    def __str__(self) -> str:
        if self.sd is not None:
            return f"{self.value:.1f} (sd {self.sd:.1f}, {self.seeds} seeds)"
        return f"{self.value:.1f} ± {self.ci95:.1f}"


@dataclass(frozen=True)
class Gain:
    """A difference in points, with its 95% interval."""

    value: float
    low: float
    high: float

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0

    def __str__(self) -> str:
        mark = " *" if self.excludes_zero else ""
        return f"{self.value:+.1f} ({self.low:+.1f} to {self.high:+.1f}){mark}"


Cell = str | int | float | Accuracy | Gain
Cells = dict[str, dict[str, Cell]]  # by row, then column


@dataclass(frozen=True)
class Table:
    """A titled table. Each row has a cell for each heading, and an empty cell is ""."""

    title: str
    description: str
    header: list[str]
    rows: list[list[Cell]]
    over: str = "episodes"  # what its accuracies' intervals are taken over

    @classmethod
    def of(
        cls,
        title: str,
        description: str,
        cells: Mapping[str, Mapping[str, Cell]],
        corner: str = "model",
        over: str = "episodes",
    ) -> Self:
        """A table of `cells`, by row and then column. `corner` heads the rows' names."""
        columns = list(dict.fromkeys(column for row in cells.values() for column in row))
        rows: list[list[Cell]] = [
            [name, *(row.get(one, "") for one in columns)] for name, row in cells.items()
        ]
        return cls(title, description, [corner, *columns], rows, over)

    @property
    def accuracies(self) -> list[Accuracy]:
        """All cells that are measured accuracies."""
        return [cell for row in self.rows for cell in row if isinstance(cell, Accuracy)]

    @property
    def legend(self) -> str:
        """The sentences that say what the spreads in `text` are, each after a space."""
        found = self.accuracies
        sentences = {
            f" ± is the 95% interval over {self.over}.": any(cell.sd is None for cell in found),
            " A trained model's figure with ± is of one seed.": any(cell.seeds == 1 for cell in found),
            " sd is the standard deviation over training seeds, beside their mean.": any(
                cell.sd is not None for cell in found
            ),
        }
        return "".join(sentence for sentence, applies in sentences.items() if applies)

    @property
    def caption(self) -> str:
        """The description and the legend."""
        return self.description + self.legend

    @property
    def text(self) -> list[list[str]]:
        """The header and then the rows, as people read them."""
        return [list(map(_shown, self.header)), *(list(map(_shown, row)) for row in self.rows)]

    def markdown(self) -> str:
        """A heading, the caption and the table."""
        header, *rows = (" | ".join(map(escape_markdown, row)) for row in self.text)
        grid = "".join(f"| {line} |\n" for line in (header, " | ".join(["---"] * len(self.header)), *rows))
        return f"## {escape_markdown(self.title)}\n\n{escape_markdown(self.caption)}\n\n{grid}"

    def csv(self) -> str:
        """Each number has a cell of its own: an accuracy's interval is in the next column, "5-shot ci95"."""
        columns: list[list[object]] = []
        for heading, *cells in zip(self.header, *self.rows, strict=True):
            fields = [
                asdict(cell) if isinstance(cell, Accuracy | Gain) else {"value": cell} for cell in cells
            ]
            for name in ("value", "ci95", "sd", "seeds", "low", "high"):
                values = [one.get(name) for one in fields]
                if any(value is not None for value in values):
                    columns.append([heading if name == "value" else f"{heading} {name}", *values])
        text = io.StringIO()
        csv.writer(text).writerows(map(_csv_cell, row) for row in zip(*columns, strict=True))
        return text.getvalue()


def escape_markdown(text: str) -> str:
    """`text` on one line, with nothing that Markdown would obey."""
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", printable(" ".join(text.split())))


def _shown(cell: Cell) -> str:
    if isinstance(cell, int | float):
        return f"{cell:,}" if isinstance(cell, int) else f"{cell:.1f}"
    return printable(cell)


def _csv_cell(value: object) -> object:
    return (
        as_text(value) if isinstance(value, str) else round(value, 2) if isinstance(value, float) else value
    )
