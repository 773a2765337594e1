"""A table as LaTeX, ready for a paper. It needs the packages booktabs and graphicx."""

import re
from collections.abc import Sequence

from runner.report.table import Accuracy, Cell, Gain, Table
from runner.terminal import printable

_ESCAPES = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # a row's end would take them as its options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "†": r"$\dagger$",
}
_LONG = 30  # characters, from which a cell of text is wrapped
_WIDE = 60  # characters a row, from which a table spans both columns of a two-column paper
_SHRINK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"


def latex_table(table: Table, name: str) -> str:
    """A `table` environment with the label `tab:NAME`. Each column's highest accuracy is bold."""
    columns = list(zip(*table.rows, strict=True))
    best = [_highest(cells) for cells in columns]
    spreads = {cell.sd is None for cell in table.accuracies}
    dagger = len(spreads) > 1  # ± then has two meanings
    rows = [
        [_cell(cell, highest, dagger=dagger) for cell, highest in zip(row, best, strict=True)]
        for row in table.rows
    ]
    header, *body = (" & ".join(row) + r" \\" for row in (map(_escape, table.header), *rows))
    caption = f"{table.title}. {table.description}{_legend(table, dagger=dagger)}"
    caption += " Bold marks a column's highest measured figure." * any(one is not None for one in best)
    width = sum(min(_LONG, max(map(len, cells))) + 2 for cells in zip(*table.text, strict=True))
    environment = "table*" if width > _WIDE else "table"
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}",
        rf"\begin{{{environment}}}",
        r"\centering",
        rf"\caption{{{_escape(caption)}}}",
        rf"\label{{tab:{re.sub(r'[^a-z0-9-]', '-', name)}}}",
        r"\smallskip",
        _SHRINK_TO_FIT,
        rf"\begin{{tabular}}{{l{''.join(map(_alignment, columns[1:]))}}}",
        *(r"\toprule", header, r"\midrule", *body, r"\bottomrule"),
        r"\end{tabular}}",
        rf"\end{{{environment}}}",
    ]
    return "\n".join(lines) + "\n"


def _cell(cell: Cell, highest: float | None, *, dagger: bool) -> str:
    match cell:
        case Accuracy(value, ci95, sd):
            shown = rf"\mathbf{{{value:.1f}}}" if round(value, 1) == highest else f"{value:.1f}"
            spread = f"{sd:.1f}" if sd is not None else f"{ci95:.1f}" + r"\rlap{$^\dagger$}" * dagger
            return rf"${shown} \pm {spread}$"
        case Gain(value, low, high):
            return rf"${value:+.1f}\ [{low:+.1f}, {high:+.1f}]$" + r"\rlap{$^*$}" * cell.excludes_zero
        case int():
            return f"{cell:,}"
        case float():
            return f"${cell:.1f}$"
    text = _escape(str(cell)) or "--"
    return rf"\parbox[t]{{18em}}{{\raggedright {text}\strut}}" if len(str(cell)) > _LONG else text


def _legend(table: Table, *, dagger: bool) -> str:
    """Says what ± stands for."""
    seeds = max((cell.seeds or 0 for cell in table.accuracies if cell.sd is not None), default=0)
    if not seeds:
        return table.legend
    others = f" With †, it is the 95% interval over {table.over}, of one run." * dagger
    return f" ± is the standard deviation over {seeds} training seeds, beside their mean.{others}"


def _highest(cells: Sequence[Cell]) -> float | None:
    """The highest accuracy as it is printed, if there are several."""
    values = [round(cell.value, 1) for cell in cells if isinstance(cell, Accuracy)]
    return max(values) if len(values) > 1 else None


def _alignment(cells: Sequence[Cell]) -> str:
    return "l" if all(isinstance(cell, str) for cell in cells) else "r"


def _escape(text: str) -> str:
    return printable(" ".join(text.split())).translate(str.maketrans(_ESCAPES))
