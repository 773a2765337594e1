"""Finding the clip that a line of a list names, wherever the video lies and whatever its type."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from runner.annotations.text import loosely
from runner.datasets.clips import Clip
from runner.datasets.list_files import Line
from runner.datasets.sources import KINETICS_CUT
from runner.errors import UserError, some

_TYPE = re.compile(r"\.(?=\d*[a-z])[a-z0-9]{2,4}$")


class Entry(NamedTuple):
    """A line that names a clip, taken apart."""

    line: Line
    folders: list[str]
    name: str
    class_id: str  # a number, MoLo's `test3`, or "" where the folder alone gives the class

    @property
    def folder(self) -> str:
        """The folder that the line puts the clip in, which is usually its class; "" if there is none."""
        return self.folders[-1] if self.folders else ""


class ClipIndex:
    """A dataset's clips, by the names under which lists know them."""

    def __init__(self, clips: Sequence[Clip]) -> None:
        self.clips = clips
        self.plain = cache(loosely)
        self.classes = {self.plain(clip.label): clip.label for clip in clips if clip.label}

    def is_class(self, name: str) -> bool:
        """Whether `name` is one of the dataset's labels, however it is spelled."""
        return self.plain(name) in self.classes

    def parse(self, line: Line) -> Entry:
        """Reads `CLASS/clip`, `clip NUMBER`, mmaction2's `clip FRAMES NUMBER` and MoLo's `test3//path`.

        A number at the end is part of the name if there is such a clip.
        """
        class_id, _, path = line.text.replace("\\", "/").rpartition("//")
        *folders, name = path.split("/")
        numbers: list[str] = []
        while len(numbers) < 2 and len(words := name.rsplit(maxsplit=1)) == 2 and words[1].isdecimal():
            if self._named("", name):
                break
            name = words[0]
            numbers.append(words[1].lstrip("0") or "0")
        return Entry(line, folders, name, numbers[0] if numbers else class_id)

    def find(self, entry: Entry, *, anywhere: bool) -> list[int]:
        """The indices of the clips of the file that a line means.

        The file must lie in the line's folder, unless `anywhere` or its name is a YouTube id.
        """
        found = in_folder = self._named(self.plain(entry.folder), entry.name) if entry.folder else []
        if not found and (anywhere or KINETICS_CUT.match(entry.name)):
            found = self._named("", entry.name)
        if len(found) < 2:
            return found
        fits = {path: self._fit(entry, path) for path in (self.clips[index].path for index in found)}
        best = max(fits, key=fits.__getitem__)
        rivals = [path for path in fits if fits[path] == fits[best] and path.parent != best.parent]
        if rivals and not in_folder:
            raise UserError(
                f"{entry.line.place}: {entry.line.text} could be any of {some([best, *rivals], 4)}"
            )
        return [index for index in found if self.clips[index].path in (best, *rivals)]

    @cached_property
    def _by_id(self) -> dict[tuple[str, str], list[int]]:
        """By id and a folder: the clip's class, the folder that it lies in, and "" for any."""
        indices = defaultdict(list)
        for index, clip in enumerate(self.clips):
            *_, folder, name = "", *clip.path.parts
            clip_id = _TYPE.sub("", _clip_id(name))
            for place in {"", self.plain(clip.label), self.plain(folder)}:
                indices[place, clip_id].append(index)
        return dict(indices)

    def _named(self, folder: str, name: str) -> list[int]:
        clip_id = _clip_id(name)
        found = self._by_id.get((folder, clip_id)) or self._by_id.get((folder, _TYPE.sub("", clip_id)), [])
        return [index for index in found if _same_cut(name, self.clips[index].path.name)]

    def _fit(self, entry: Entry, file: Path) -> tuple[int, bool]:
        """How many of the folders above it a line and a file share, and whether they share the type too."""
        pairs = zip(reversed(entry.folders), reversed(file.parts[:-1]), strict=False)
        differences = (n for n, (one, other) in enumerate(pairs) if self.plain(one) != self.plain(other))
        return next(differences, len(entry.folders)), entry.name == file.name


def _clip_id(name: str) -> str:
    """A name without its case, and without the times of a Kinetics cut."""
    if cut := KINETICS_CUT.match(name):
        return cut[1].casefold()
    return name.casefold() if name.isascii() else loosely(name)


def _same_cut(listed: str, found: str) -> bool:
    """False for two different cuts of one YouTube video."""
    one = KINETICS_CUT.match(listed)
    other = one and KINETICS_CUT.match(found)
    return not (one and other) or one[0] == other[0]
