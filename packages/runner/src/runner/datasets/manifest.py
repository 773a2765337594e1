"""A dataset as a CSV of path and label, and optionally source and split."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path

from runner.datasets.clips import PART_NAMES, Clip, Dataset
from runner.datasets.text import loosely, read_text
from runner.errors import UserError


def read_manifest(path: Path) -> Dataset:
    """Paths in it are relative to the manifest's own folder."""
    clips: dict[Path, Clip] = {}
    spellings: dict[str, str] = {}
    for line, row in _rows(path):
        where = f"{path}, line {line}"
        if blank := [name for name in ("path", "label", "split") if row.get(name) == ""]:
            raise UserError(f"{where}: the {blank[0]} is empty")
        if "split" in row and row["split"].lower() not in PART_NAMES:
            raise UserError(f"{where}: split must be train, val or test, got {row['split']!r}")
        name, label = row["path"].replace("\\", "/"), row["label"]
        if (first := spellings.setdefault(loosely(label), label)) != label:
            raise UserError(f"{where}: the label {label!r} was spelled {first!r} before; use one spelling")
        file = path.parent / Path(name).expanduser()
        source = loosely(row.get("source", "")) or None  # two spellings taken for two sources would leak
        clip = Clip(file, name, label, source, PART_NAMES.get(row.get("split", "").lower()))
        if clips.setdefault(file, clip) != clip:
            raise UserError(f"{where}: {name} is listed before with another label, source or split")
    if not clips:
        raise UserError(f"{path} lists no clips")
    present = sorted((clip for clip in clips.values() if clip.path.exists()), key=lambda clip: clip.name)
    missing = tuple(clip.name for clip in clips.values() if not clip.path.exists())
    return Dataset(path.stem, tuple(present), missing=missing)


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """The filled rows below the header, with their line numbers. Titles may stand above it."""
    text = read_text(path)
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            raise UserError(f"{path}, line {reader.line_num}: {error}") from error
        for index, (_, cells) in enumerate(rows):
            header = [cell.lower() for cell in cells]
            if "path" in header and "label" in header:
                for line, row in rows[index + 1 :]:
                    if any(row[len(header) :]):
                        raise UserError(
                            f"{path}, line {line}: more cells than the header; quote a {delimiter!r}"
                        )
                    if any(row):
                        yield line, dict(zip(header, row + [""] * len(header), strict=False))
                return
    raise UserError(
        f"{path} needs a header row with the columns path and label; source and split are optional"
    )
