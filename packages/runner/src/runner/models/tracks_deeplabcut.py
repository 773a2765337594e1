"""Reading the poses that DeepLabCut writes for a video, as .h5 or .csv.

sleap-io reads only DeepLabCut's training images. pandas would need PyTables for the .h5, and would run
any code that is pickled in it, so h5py reads the two layouts that pandas writes.
"""

import csv
import io
import pickle
from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

Column = tuple[str, ...]  # scorer, individual (if there are several), body part, and x, y or likelihood

_LEAST_LIKELIHOOD = 0.2  # DeepLabCut places every body part in every frame, even those that it can't see
_HEADINGS = ("scorer", "individuals", "bodyparts", "coords")  # how a CSV's first rows start
_MOST_HEADING_LINES = 16
_LANDMARKS = "single"  # the individual that holds the parts of the arena


def is_deeplabcut(file: Path) -> bool:
    """Whether a .h5 or .csv file is laid out as DeepLabCut's are."""
    if file.suffix.lower() == ".csv":
        with file.open(encoding="utf-8-sig", errors="replace") as text:
            return text.readline(16).lstrip('"').lower().startswith("scorer")
    import h5py

    with h5py.File(file) as opened:
        return any("pandas_type" in group.attrs for group in opened.values())


def read_deeplabcut(file: Path) -> dict[str, np.ndarray]:
    """Each animal's x and y in pixels, (frames, body parts, 2), or NaN. A lone animal's name is ""."""
    columns, values = _read_csv(file) if file.suffix.lower() == ".csv" else _read_h5(file)
    parts: dict[str, dict[str, dict[str, np.ndarray]]] = defaultdict(lambda: defaultdict(dict))
    for (_, *animal, part, coordinate), column in zip(columns, values.T, strict=True):
        parts["".join(animal)][part][coordinate] = column
    if len(parts) > 1:
        parts.pop(_LANDMARKS, None)
    return {animal: np.stack([_places(one) for one in own.values()], axis=1) for animal, own in parts.items()}


def _places(part: dict[str, np.ndarray]) -> np.ndarray:
    if not {"x", "y"} <= part.keys():
        raise ValueError("a body part lacks its column of x or of y")
    places = np.stack([part["x"], part["y"]], axis=1).astype(np.float32)
    if "likelihood" in part:
        places[part["likelihood"] < _LEAST_LIKELIHOOD] = np.nan
    return places


def _read_csv(file: Path) -> tuple[Sequence[Column], np.ndarray]:
    import pandas as pd

    with file.open(encoding="utf-8-sig") as text:
        lines = list(islice(text, _MOST_HEADING_LINES))
    separator = max(",;\t", key=lines[0].count)
    rows = [[cell.strip() for cell in row] or [""] for row in csv.reader(lines, delimiter=separator)]
    headings = {row[0].lower(): row[1:] for row in rows if row[0].lower() in _HEADINGS}
    if missing := [name for name in _HEADINGS if name not in headings and name != "individuals"]:
        raise ValueError(f"no row of headings starts with {missing[0]}")
    used = [number for number, name in enumerate(headings["coords"]) if name in ("x", "y", "likelihood")]
    table = pd.read_csv(
        file,
        sep=separator,
        decimal="," if separator != "," and "," in lines[-1] else ".",  # as Excel saves it in much of Europe
        header=None,
        usecols=[0, *(number + 1 for number in used)],
        skiprows=1 + max(number for number, row in enumerate(rows) if row[0].lower() in _HEADINGS),
        skipinitialspace=True,
        encoding="utf-8-sig",
    )
    values = table.dropna(how="all").to_numpy(float)
    columns = [tuple(headings[name][number] for name in _HEADINGS if name in headings) for number in used]
    return columns, _by_frame(values[:, 0], values[:, 1:])


def _read_h5(file: Path) -> tuple[Sequence[Column], np.ndarray]:
    import h5py

    with h5py.File(file) as opened:
        group = next(group for group in opened.values() if "pandas_type" in group.attrs)
        if "table" in group:
            table = group["table"]
            blocks = [name for name in table.dtype.names if name.startswith("values_block")]
            columns = [one for name in blocks for one in _NamesOnly(table.attrs[f"{name}_kind"]).load()]
            rows = table[:]
            return columns, _by_frame(rows["index"], np.hstack([rows[name] for name in blocks]))
        blocks = [f"block{number}" for number in range(group.attrs["nblocks"])]
        columns = [one for name in blocks for one in _fixed_columns(group, f"{name}_items")]
        return columns, _by_frame(group["axis1"][:], np.hstack([group[f"{b}_values"][:] for b in blocks]))


def _fixed_columns(group: Any, name: str) -> list[Column]:
    """For each level of the headings, pandas stores the distinct names, and each column's choice of them."""
    levels = range(group.attrs[f"{name}_nlevels"])
    names = (group[f"{name}_level{level}"][:][group[f"{name}_label{level}"][:]] for level in levels)
    return [tuple(part.decode() for part in column) for column in zip(*names, strict=True)]


def _by_frame(index: np.ndarray, values: np.ndarray) -> np.ndarray:
    if not np.array_equal(index, np.arange(len(values))):
        raise ValueError(
            "its rows are not the frames 0, 1, 2 and so on, so it is not the analysis of a video"
        )
    return values


class _NamesOnly(pickle.Unpickler):
    """Reads pickled lists, tuples and text, and refuses all that could run code."""

    def __init__(self, pickled: bytes) -> None:
        super().__init__(io.BytesIO(pickled))

    def find_class(self, module: str, name: str) -> NoReturn:
        raise ValueError(f"its headings hold a pickled {module}.{name}, not only text")
