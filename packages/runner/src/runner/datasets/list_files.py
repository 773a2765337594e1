"""Reading split lists, as the benchmarks and their toolkits distribute them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from runner.annotations.text import read_lines, read_text
from runner.datasets.clips import PART_NAMES, Part, grouped
from runner.errors import UserError, some
from runner.notes import Note

_SUFFIXES = (".txt", ".list")
_PART = re.compile(rf"(?<![a-z])({'|'.join(PART_NAMES)})(?:list(\d*))?(?![a-z])")
_FOLD = re.compile(r"split_?(\d+)")
_ONE_CLASS = re.compile(r"(.+)_test_split(\d+)\.txt")  # HMDB51 has a file for each class and fold
_HMDB51_PARTS: dict[str, Part | None] = {"0": None, "1": "train", "2": "test"}
_LABEL_MAP = re.compile(r"label_map.*\.txt")
_BESIDE_LISTS = re.compile(r"classInd\.txt|.*readme.*", re.IGNORECASE)


class Line(NamedTuple):
    """A line of a list, which names a class or a clip."""

    text: str
    part: Part
    file: Path
    number: int

    @property
    def place(self) -> str:
        """The file and the line's number, for a message."""
        return f"{self.file}, line {self.number}"


@dataclass(frozen=True)
class Lists:
    """One fold of a split."""

    lines: list[Line]
    class_names: list[str]  # by class number, if a label map lies beside the lists
    notes: list[Note]


class _File(NamedTuple):
    path: Path
    family: str  # its name without the part and the fold, which the other lists of its split share
    part: Part
    fold: int  # 0 if it has no number


def read_lists(folder: Path, fold: int | None = None) -> Lists:
    """The lists of one fold in `folder`: by default, of the lowest."""
    if not folder.is_dir():
        raise UserError(
            f"splits must be ucf101, hmdb51 or a folder of lists, and there is no folder {folder}"
        )
    paths = sorted(p for p in folder.iterdir() if p.suffix.lower() in _SUFFIXES and p.name[0] != ".")
    named = [file for file in map(_parse_name, paths) if file]
    per_class = all(_ONE_CLASS.fullmatch(file.path.name) for file in named)
    family = named if per_class else _choose_family(folder, named)
    chosen = _choose_fold(folder, family, fold)
    lines = [line for file in chosen for line in (_class_lines if per_class else _lines)(file)]
    if not lines:
        raise UserError(f"the lists in {folder} put no clip in any part")
    notes = []
    if {file.part for file in chosen} == {"train", "val"} and chosen[0].family.endswith(
        ("videos", "rawframes")
    ):
        lines = [line._replace(part="test") if line.part == "val" else line for line in lines]
        notes.append(Note("val-is-test", "The val list is the test part, as it is in mmaction2."))
    maps = [path for path in paths if _LABEL_MAP.fullmatch(path.name)]
    known = {file.path for file in family} | set(maps if len(maps) == 1 else ())
    if unused := [
        path.name for path in paths if path not in known and not _BESIDE_LISTS.fullmatch(path.name)
    ]:
        notes.append(Note("unused-files", f"Files among the lists that are not used: {some(unused)}."))
    return Lists(lines, read_lines(maps[0]) if len(maps) == 1 else [], notes)


def _parse_name(path: Path) -> _File | None:
    stem = path.stem.lower()
    if not (parts := list(_PART.finditer(stem))):
        return None
    part, fold = parts[-1], _FOLD.search(stem)
    family = _FOLD.sub("", f"{stem[: part.start()]}*{stem[part.end() :]}")
    return _File(path, family, PART_NAMES[part[1]], int(part[2] or (fold[1] if fold else 0)))


def _choose_family(folder: Path, files: list[_File]) -> list[_File]:
    """Plain names come first. mmaction2 lists the same clips as videos and as frames."""
    families = grouped(files, lambda file: file.family)
    names = [name for name in families if name == "*" or "*" not in families]
    names = [name for name in names if not name.endswith("rawframes")] or names
    if len(names) > 1:
        first = some(families[name][0].path.name for name in names)
        raise UserError(f"{folder} has the lists of several splits ({first}); give each a folder of its own")
    for same in grouped(families[names[0]], lambda file: (file.part, file.fold)).values():
        if len(same) > 1:
            raise UserError(f"{same[0].path} and {same[1].path.name} list the same part; remove one")
    return families[names[0]]


def _choose_fold(folder: Path, files: list[_File], fold: int | None) -> list[_File]:
    folds = grouped(files, lambda file: file.fold)
    if not folds:
        raise UserError(f"{folder} has no train.txt, val.txt or test.txt, and no lists like trainlist01.txt")
    if fold is not None and fold not in folds:
        raise UserError(f"{folder} has no lists for fold {fold}; it has {sorted(folds)}")
    return folds[min(folds) if fold is None else fold]


def _lines(file: _File) -> list[Line]:
    texts = (text.strip() for text in read_text(file.path).split("\n"))
    if lines := [Line(text, file.part, file.path, number) for number, text in enumerate(texts, 1) if text]:
        return lines
    raise UserError(f"{file.path} is empty; fill it or remove it")


def _class_lines(file: _File) -> Iterator[Line]:
    """HMDB51's `clip.avi 1` as `class/clip.avi`, in the part that the number stands for."""
    label = file.path.name.rpartition("_test_split")[0]
    for line in _lines(file):
        *clip, code = line.text.rsplit(maxsplit=1)
        if not clip or code not in _HMDB51_PARTS:
            raise UserError(f"{line.place}: expected a video and 1 (train), 2 (test) or 0, got {line.text!r}")
        if part := _HMDB51_PARTS[code]:
            yield line._replace(text=f"{label}/{clip[0]}", part=part)
