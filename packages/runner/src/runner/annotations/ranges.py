"""The records that every format of annotations is read into, and the checks that they all share."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from runner.annotations.locating import name_parts
from runner.annotations.text import check_spellings, clean_label, loosely
from runner.errors import UserError, some


class Range(NamedTuple):
    """A labelled stretch of a video, in seconds from its first frame."""

    video: str  # as the file names it; `find_videos` gives the path
    start: float
    end: float
    label: str
    place: str = ""  # where the file has it, for messages: "line 7"
    probability: float | None = None  # of a predicted event
    status: str = ""  # from the review page: unreviewed, accepted, corrected, added or deleted
    extra: Mapping[str, str] = MappingProxyType({})  # the cells of other columns that were asked for


@dataclass(frozen=True)
class Annotations:
    """What a file of annotations holds."""

    path: Path
    ranges: list[Range]  # each longer than 0 s; video by video, in order of time
    videos: list[str]  # all that it names, those with no range too
    notes: list[str] = field(default_factory=list)  # what was unused or left out, as sentences
    points: list[Range] = field(default_factory=list)  # events with no length
    background: list[Range] = field(default_factory=list)  # events that a reviewer deleted; no label

    @property
    def unknown(self) -> str:
        """The label that `predict` gave to what is like no class: in brackets, if a class has that name."""
        return "(unknown)" if any(one.label == "(unknown)" for one in self.ranges) else "unknown"

    def by_video(self) -> dict[str, list[Range]]:
        """The ranges of each video."""
        grouped: dict[str, list[Range]] = {video: [] for video in self.videos}
        for one in self.ranges:
            grouped[one.video].append(one)
        return grouped


def collect(
    path: Path, marks: Sequence[Range], notes: Iterable[str] = (), videos: Iterable[str] = ()
) -> Annotations:
    """Check and sort what a reader found. `notes` are the reader's own, without the file's name."""
    notes = list(notes)
    labels = {label: clean_label(label) for label in {one.label for one in marks}}
    check_spellings(path, ((one.place, labels[one.label]) for one in marks))
    spelled = _videos([*videos, *(one.video for one in marks)])
    if any(old != new for old, new in [*labels.items(), *spelled.items()]):
        marks = [one._replace(video=spelled[one.video], label=labels[one.label]) for one in marks]
    names = list(dict.fromkeys(spelled.values()))
    order = {video: index for index, video in enumerate(names)}
    unique: dict[tuple[object, ...], Range] = {}
    repeats = [one for one in marks if unique.setdefault((*one[:4], *one.extra.values()), one) is not one]
    kept = sorted(unique.values(), key=lambda one: (order[one.video], one.start, one.end))
    background = [one._replace(label="") for one in kept if one.status == "deleted"]
    ranges = [one for one in kept if one.status != "deleted" and one.end > one.start]
    points = [one for one in kept if one.status != "deleted" and one.end == one.start]
    if repeats:
        notes.append(f"ranges that repeat an earlier one count once: {some(one.place for one in repeats)}")
    if points:
        counts = (f"{label} ({count})" for label, count in Counter(one.label for one in points).items())
        notes.append(f"point events have no length, so are left out: {some(counts, 30)}")
    if pairs := overlaps(ranges):
        notes.append(f"ranges that overlap are all kept: {some(pairs, 2)}")
    return Annotations(path, ranges, names, [f"{path}: {note}" for note in notes], points, background)


def pick_tiers(path: Path, wanted: Sequence[str], tiers: Collection[str], kind: str = "tier") -> list[str]:
    """Those of a file's `tiers` that the user named, exactly or by a pattern such as `ID_1_*`."""
    picked: list[str] = []
    for name in wanted:
        matches = (
            [name] if name in tiers else [one for one in tiers if fnmatchcase(loosely(one), loosely(name))]
        )
        if not matches:
            raise UserError(f"{path} has no {kind} {name!r}; it has {some(tiers, 100) or 'none'}")
        picked += matches
    return list(dict.fromkeys(picked))


def _videos(names: Iterable[str]) -> dict[str, str]:
    """Each name, with the first spelling of the same path: `./a.mp4` is `a.mp4`."""
    firsts: dict[tuple[str, ...], str] = {}
    return {
        name: firsts.setdefault(name_parts(unicodedata.normalize("NFC", name)), name)
        for name in dict.fromkeys(names)
    }


def overlaps(ranges: Sequence[Range]) -> list[str]:
    """Each range that starts before an earlier one has ended, with that one. `ranges` are sorted."""
    found: list[str] = []
    latest: Range | None = None
    for one in ranges:
        if latest and latest.video == one.video and one.start < latest.end:
            found.append(f"{one.label} ({one.place}) with {latest.label} ({latest.place})")
        if not latest or latest.video != one.video or one.end > latest.end:
            latest = one
    return found
