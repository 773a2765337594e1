"""What a user sets for teaching and prediction. No torch in here, so a mistake is refused at once."""

import math
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from fewshot.events.windows import Windows
from runner.annotations.record import Event, Record, Unreadable
from runner.annotations.text import read_lines
from runner.annotations.unmarked import TimeSplit, Unmarked, split_time
from runner.datasets.clips import Region
from runner.errors import UserError
from runner.models.names import RECOGNIZER
from runner.models.streaming_subjects import Subjects

Regions = Region | Mapping[str, Region]  # one part of the picture, or a named part for each subject

# A folder of format 1 doesn't list its own files.
FORMAT_1_FILES = (
    RECOGNIZER,
    *(f"{stem}.{suffix}" for stem in ("model", "events", "support") for suffix in ("json", "safetensors")),
)


@dataclass(frozen=True)
class Selection:
    """Which labels to learn, and how to take unmarked time.

    Attributes:
        only: the labels to learn, if not all. The time of the others is background.
        ignore: labels whose time is not learned from at all.
        unmarked: "background" or "skip", to overrule what the labels say was watched.
    """

    only: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    unmarked: Unmarked | None = None

    @classmethod
    def of(
        cls, only: Collection[str] | None, ignore: Collection[str] | None, unmarked: str | None
    ) -> "Selection":
        """Checks the options. `only` and `ignore` may each be one label, or several."""
        only, ignore = ({given} if isinstance(given, str) else set(given or ()) for given in (only, ignore))
        if both := only & ignore:
            raise UserError(f"{min(both)} is given to both --only and --ignore")
        choices: dict[str | None, Unmarked | None] = {None: None, **{one: one for one in get_args(Unmarked)}}
        if unmarked not in choices:
            raise UserError(f"unmarked must be background or skip, got {unmarked!r}")
        return cls(tuple(sorted(only)), tuple(sorted(ignore)), choices[unmarked])

    def keeps(self, label: str) -> bool:
        """Whether the label is one to learn."""
        return label not in self.ignore and (not self.only or label in self.only)

    def split(self, record: Record, subject: str | None = None) -> TimeSplit:
        """A recording's time as action, background and unknown: of one subject, or of all together."""
        return split_time(record, subject=subject, unmarked=self.unmarked, only=self.only, ignore=self.ignore)


@dataclass(frozen=True)
class Filters:
    """Leaves out guesses that are shorter than `min_length` seconds, or less probable than `threshold`."""

    min_length: float = 0
    threshold: float = 0

    def __post_init__(self) -> None:
        if not 0 <= self.min_length < math.inf:
            raise UserError(f"the minimum length must be 0 seconds or more, got {self.min_length}")
        if not 0 <= self.threshold <= 1:
            raise UserError(f"the threshold must be from 0 to 1, got {self.threshold}")

    def keeps(self, row: Event | Unreadable) -> bool:
        """Gaps are kept, and a point event has no length to be too short."""
        if isinstance(row, Unreadable):
            return True
        long_enough = row.is_point or round(row.end - row.start, 6) >= self.min_length
        return long_enough and (row.probability or 0) >= self.threshold


def windows_of(length: float | None) -> Windows | None:
    """The windows of `length` seconds, if a length is given."""
    try:
        return None if length is None else Windows(length)
    except ValueError as error:
        raise UserError(str(error)) from error


def subjects_of(region: Regions | None, tracks: str | os.PathLike[str] | None = None) -> Subjects | None:
    """Whom to watch, or None if neither a region nor tracks are given."""
    if region is None and tracks is None:
        return None
    if tracks is not None and not Path(tracks).exists():
        raise UserError(f"there is no file or folder of tracks {tracks}")
    regions = {} if region is None else region if isinstance(region, Mapping) else {"": region}
    try:
        return Subjects(regions, None if tracks is None else Path(tracks).absolute())
    except TypeError as error:
        raise UserError(f"a region must be (left, top, right, bottom), got {region!r}") from error


def sole_region(subjects: Subjects) -> Region | None:
    """The region, if there is exactly one."""
    return next(iter(subjects.regions.values())) if len(subjects.regions) == 1 else None


def read_list(path: Path) -> list[str]:
    """The videos or folders that a text file names, one a line. They are looked for from its folder first."""
    names = [name for line in read_lines(path) if (name := line.strip().strip('"'))]
    if not names:
        raise UserError(f"{path} lists no videos")
    return [_nearest(path.parent, name) for name in names]


def _nearest(folder: Path, written: str) -> str:
    path = written.replace("\\", os.sep)
    found = (place for place in (os.fspath(folder / path), path) if os.path.exists(place))  # noqa: PTH110
    return next(found, written)


def known_files(folder: Path) -> tuple[str, ...]:
    """The files that are fewmotion's even if `folder` doesn't list them, since it is a recogniser."""
    return FORMAT_1_FILES if (folder / RECOGNIZER).is_file() else ()


def size_of(video: Path) -> int | None:
    """The bytes of a video file, by which a record tells it from another of its name."""
    return video.stat().st_size if os.path.isfile(video) else None  # noqa: PTH113 - Path's raises for long names
