"""The records that describe a dataset."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Self

from runner.files import digest

Region = tuple[float, float, float, float]  # left, top, right, bottom, as fractions of the picture
Part = Literal["train", "val", "test"]
PARTS: tuple[Part, ...] = ("train", "val", "test")
PART_NAMES: dict[str, Part] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


@dataclass(frozen=True, slots=True)
class Clip:
    """A stretch of a video file or of a folder of frames: by default, all of it."""

    path: Path
    name: str  # as the user knows it: the path within the dataset
    label: str
    source: str | None = None  # the recording or person it comes from, where known
    part: Part | None = None
    digest: str = ""  # of the whole file's content
    start: float | None = None  # in seconds from the first frame
    end: float | None = None
    region: Region | None = None

    @property
    def key(self) -> str:
        """Equal for two clips exactly when they show the same frames."""
        stretch = (self.start, self.end, self.region)
        return self.digest if stretch == (None, None, None) else digest(self.digest, *stretch)

    @property
    def group(self) -> str:
        """Clips of one group must not be on both sides of a fair test."""
        return self.source or self.digest


@dataclass(frozen=True)
class Dataset:
    name: str
    clips: tuple[Clip, ...]
    synthetic: bool = False
    published_split: str | None = None  # "ucf101" or "hmdb51", if these are that benchmark's clips
    skipped: dict[str, str] = field(default_factory=dict)  # unreadable clips left out: name -> cause
    missing: tuple[str, ...] = ()  # listed, but not there
    unlisted: tuple[str, ...] = ()  # there, but in no list or no class
    empty_classes: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # what was unused, left out or unknown, as sentences

    @property
    def has_sources(self) -> bool:
        return any(clip.source for clip in self.clips)

    def noting(self, *notes: str) -> Self:
        """The same dataset, with these notes after its own."""
        return replace(self, notes=(*self.notes, *notes))


def classes_of(clips: Iterable[Clip]) -> list[str]:
    """In alphabetical order, whatever the case."""
    return sorted({clip.label for clip in clips}, key=lambda label: (label.casefold(), label))


def fingerprint(clips: Iterable[Clip]) -> str:
    """Changes with any clip's content, label, source or part, and not with where the files lie."""
    return digest([(clip.key, clip.label, clip.source, clip.part) for clip in clips])
