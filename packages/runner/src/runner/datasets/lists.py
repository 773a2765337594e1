"""Matching the lines of split lists to a dataset's classes and clips."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from runner.annotations.text import loosely
from runner.datasets.clips import Clip, Dataset, grouped, user_path
from runner.datasets.list_files import Line, read_lists
from runner.datasets.published import CLASS_LISTS
from runner.datasets.sources import KINETICS_CUT
from runner.errors import UserError, some

_NUMBERS = re.compile(r"(.+?)(?:\s+\d+)?\s+(\d+)")  # `clip CLASS`, or mmaction2's `clip FRAMES CLASS`
_TYPE = re.compile(r"\.(?=.*[a-z])[a-z0-9]{2,4}$")


class _Entry(NamedTuple):
    """A line that names a clip."""

    line: Line
    path: list[str]  # its folders and its name
    class_id: str  # a number, MoLo's `test3`, or "" where the folder alone gives the class


def apply_lists(dataset: Dataset, splits: str, fold: int | None = None) -> Dataset:
    """Keeps the clips that are listed, themselves or by their class, and gives each its part.

    `splits` is a folder of lists, `ucf101` or `hmdb51`. Clips that lie in no folder of their class get
    their labels from the lists.
    """
    folder = CLASS_LISTS / splits if splits in ("ucf101", "hmdb51") else user_path(splits)
    lists, index = read_lists(folder, fold), _Index(dataset.clips)
    classes = [line for line in lists.lines if index.plain(line.text) in index.classes]
    entries = [index.entry(line) for line in lists.lines if index.plain(line.text) not in index.classes]
    by_id = not classes and not any(index.plain(entry.path[-2]) in index.classes for entry in entries)
    matches = [index.find(entry, by_id) for entry in entries]
    labels = _labels(entries, matches, index, lists.class_names)

    listed: dict[int, dict[str, Line]] = defaultdict(dict)  # by clip and label
    for entry, label, numbers in zip(entries, labels, matches, strict=True):
        for number in numbers:
            _check_one_part(
                listed[number].setdefault(label or dataset.clips[number].label, entry.line), entry.line
            )
    of_class: dict[str, Line] = {}
    for line in classes:
        _check_one_part(of_class.setdefault(index.plain(line.text), line), line)

    kept, unlisted = [], []
    for number, clip in enumerate(dataset.clips):
        if number in listed:
            kept += [replace(clip, label=label, part=line.part) for label, line in listed[number].items()]
        elif class_line := of_class.get(index.plain(clip.label)):
            kept.append(replace(clip, part=class_line.part))
        else:
            unlisted.append(clip.name)
    if not kept:
        line = lists.lines[0]
        raise UserError(
            f"no line of the lists matches a video or a class in {dataset.name}. {line.place} reads\n"
            f"  {line.text}\nand the first video is\n  {dataset.clips[0].name}"
        )
    if unlabelled := [clip.name for clip in kept if not clip.label]:
        raise UserError(f"neither a folder nor the lists in {folder} give a class for {some(unlabelled, 4)}")
    missing = dict.fromkeys(
        entry.line.text for entry, found in zip(entries, matches, strict=True) if not found
    )
    dataset = replace(
        dataset, clips=tuple(kept), missing=(*dataset.missing, *missing), unlisted=tuple(unlisted)
    )
    return dataset.noting(*lists.notes)


class _Index:
    """A dataset's clips, by the names under which lists know them."""

    def __init__(self, clips: Sequence[Clip]) -> None:
        self.clips = clips
        self.plain = cache(loosely)
        self.classes = {self.plain(clip.label): clip.label for clip in clips if clip.label}
        self.by_id = grouped(range(len(clips)), lambda number: _clip_id(clips[number].path.name))

    def entry(self, line: Line) -> _Entry:
        """Takes a line apart. Numbers at its end are its class, unless a clip is named with them."""
        class_id, _, path = line.text.replace("\\", "/").rpartition("//")
        numbered = _NUMBERS.fullmatch(path)
        if numbered and _clip_id(path.rpartition("/")[2]) not in self.by_id:
            path, class_id = numbered[1], str(int(numbered[2]))
            if (longer := line.text.replace("\\", "/").rsplit(maxsplit=1)[0]) != path:  # `clip 2 7`
                path = longer if _clip_id(longer.rpartition("/")[2]) in self.by_id else path
        return _Entry(line, ["", *path.split("/")], class_id)

    def find(self, entry: _Entry, by_id: bool) -> list[int]:
        """The clips of the file that a line means. Unless `by_id`, it must lie in the line's folder."""
        name, folder = entry.path[-1], self.plain(entry.path[-2])
        numbers = [n for n in self.by_id.get(_clip_id(name), ()) if _same_cut(name, self.clips[n].path.name)]
        in_folder = [n for n in numbers if folder in (self.plain(self.clips[n].label), self.folder(n))]
        if in_folder or not (by_id or KINETICS_CUT.match(name)):
            numbers = in_folder
        if len(numbers) < 2:
            return numbers
        fits = {number: self._fit(entry.path, self.clips[number].path) for number in numbers}
        best = [number for number in numbers if fits[number] == max(fits.values())]
        files = list(dict.fromkeys(self.clips[number].path for number in best))
        if len({file.parent for file in files}) > 1 and not in_folder:
            raise UserError(f"{entry.line.place}: {entry.line.text} could be any of {some(files, 4)}")
        return [number for number in best if self.clips[number].path.name == files[0].name]

    def folder(self, number: int) -> str:
        """The plain name of the folder that a clip lies in."""
        return self.plain(self.clips[number].path.parent.name)

    def _fit(self, listed: list[str], file: Path) -> tuple[int, bool, bool]:
        """How many folders above it a line and a file share, and how exactly they share the name."""
        folders = zip(reversed(listed[:-1]), reversed(file.parts[:-1]), strict=False)
        shared = next((n for n, (a, b) in enumerate(folders) if self.plain(a) != self.plain(b)), len(listed))
        return shared, listed[-1] == file.name, listed[-1] == file.stem


def _labels(entries: list[_Entry], matches: list[list[int]], index: _Index, names: list[str]) -> list[str]:
    """Each line's class: its folder if the folders and the class ids tell the same story, or else its id."""
    folders = [
        entry.path[-2] or (index.clips[found[0]].label if found else "")
        for entry, found in zip(entries, matches, strict=True)
    ]
    triples = {
        (entry.line.part, entry.class_id, index.plain(folder))
        for entry, folder, found in zip(entries, folders, matches, strict=True)
        if entry.class_id and found
    }
    ids = {class_id for _, class_id, _ in triples}
    one_id_a_folder = len({triple[1:] for triple in triples}) == len({triple[2] for triple in triples})
    one_folder_an_id = len({triple[:2] for triple in triples}) == len(triples) or len(ids) == 1
    if one_id_a_folder and one_folder_an_id and all(folder for *_, folder in triples):
        spellings = dict(index.classes)
        return [spellings.setdefault(index.plain(folder), folder) for folder in folders]
    by_number = {str(number): name for number, name in enumerate(names)}
    if by_number and (unknown := sorted(class_id for class_id in ids if class_id not in by_number)):
        raise UserError(f"the label map names the classes 0 to {len(names) - 1}, but not {some(unknown)}")
    return [by_number.get(entry.class_id, entry.class_id) for entry in entries]


def _clip_id(name: str) -> str:
    """A clip's name without its case, its type, and the times of a Kinetics cut."""
    cut = KINETICS_CUT.match(name)
    return cut[1].casefold() if cut else _TYPE.sub("", name.casefold() if name.isascii() else loosely(name))


def _same_cut(listed: str, found: str) -> bool:
    """False for two different cuts of one YouTube video."""
    one, other = KINETICS_CUT.match(listed), KINETICS_CUT.match(found)
    return not (one and other) or one[0] == other[0]


def _check_one_part(first: Line, line: Line) -> None:
    if first.part != line.part:
        raise UserError(f"{line.place}: {line.text} is listed for {first.part} too; it may be in one part")
