"""Printing predictions and timelines."""

import csv
import json
import os
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from runner.cli.printing import print_table
from runner.errors import some
from runner.files import as_text
from runner.prediction.records import UNKNOWN, Prediction, Segment, Trust
from runner.progress import say


def print_labels(rows: Sequence[Prediction | Segment], form: str) -> None:
    if form == "json":
        print(json.dumps([asdict(row) for row in rows], indent=1))
    elif form == "csv":
        cells = [_csv_cells(row) for row in rows]
        writer = csv.DictWriter(sys.stdout, list(cells[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(cells)
    else:
        folder = _shared_folder(rows)
        cells = [
            {"video": row.video.removeprefix(folder and folder + os.sep)} | _table_cells(row) for row in rows
        ]
        shown = [name for name in cells[0] if any(row[name] for row in cells)]
        print_table(
            f"Labels by {rows[0].model}" + (folder and f", in {folder}"),
            shown,
            ([row[name] for name in shown] for row in cells),
        )


def print_trust(trust: Trust) -> None:
    if trust.accuracy is not None:
        unit = "each one's source" if trust.knows_sources else "each one in turn"
        say(f"{trust.accuracy:.0f}% of {trust.clips} support clips get their label with {unit} left out.")
    if trust.confusions:
        say(f"Confused: {some(f'{true} as {given} ({times})' for true, given, times in trust.confusions)}.")
    if trust.unchecked:
        say(f"It takes clips from two sources to check a class; not checked: {some(trust.unchecked)}.")


def _shared_folder(rows: Sequence[Prediction | Segment]) -> str:
    folders = (str(folder) for folder in Path(rows[0].video).parents)
    return next(
        (folder for folder in folders if all(row.video.startswith(folder + os.sep) for row in rows)), ""
    )


def _csv_cells(row: Prediction | Segment) -> dict[str, object]:
    cells = {name: value for name, value in vars(row).items() if name != "probabilities"}
    if isinstance(row, Prediction):
        cells["nearest"] = "; ".join(neighbour.video for neighbour in row.nearest)
    return {name: as_text(value) if isinstance(value, str) else value for name, value in cells.items()}


def _table_cells(row: Prediction | Segment) -> dict[str, object]:
    cells: dict[str, object] = {}
    if isinstance(row, Segment):
        cells |= {"start": _clock(row.start), "end": _clock(row.end)}
    known = row.probability is not None and row.label != UNKNOWN
    cells |= {"label": row.label, "probability": f"{row.probability:.2f}" if known else None}
    if isinstance(row, Prediction):
        cells["nearest support clips"] = "\n".join(neighbour.video for neighbour in row.nearest[:2])
    return cells | {"error": row.error}


def _clock(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    minutes, tenths = divmod(round(10 * seconds), 600)
    return f"{minutes}:{tenths / 10:04.1f}"
