"""The records that describe a dataset."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Self, TypeVar

from runner.errors import some
from runner.files import digest
from runner.files.home import expand_home
from runner.notes import Note

T = TypeVar("T")
K = TypeVar("K")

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
    name: str  # as the user knows it: the path within the dataset, and the range if it has one
    label: str
    source: str | None = None  # the recording or person it comes from, where known
    part: Part | None = None
    digest: str = ""  # of the whole file's content
    start: float | None = None  # in seconds from the first frame
    end: float | None = None
    region: Region | None = None
    stamp: str = field(default="", compare=False)  # the file's size and times when its digest was taken

    @property
    def key(self) -> str:
        """Equal for two clips exactly when they show the same frames."""
        stretch = (self.start, self.end, self.region)
        return self.digest if stretch == (None, None, None) else digest(self.digest, *stretch)

    @property
    def is_range(self) -> bool:
        """Whether it is a stretch of a recording, and not a whole video."""
        return self.start is not None or self.end is not None

    @property
    def group(self) -> str:
        """The source or, where that is unknown, the file. A fair test keeps each group on one side."""
        return self.source or self.digest


@dataclass(frozen=True)
class Dataset:
    """Labelled clips, with an account of all that the user gave and that did not become one."""

    name: str
    clips: tuple[Clip, ...]
    synthetic: bool = False
    published_split: str | None = None  # "ucf101" or "hmdb51", if these are that few-shot benchmark's clips
    keeps_leaks: bool = False  # if so, leaks are noted and not removed: it is a benchmark, or the user asked
    skips_missing: bool = False  # whether the user accepts `missing` and `empty_classes`
    skipped: dict[str, str] = field(default_factory=dict)  # unreadable clips left out: name -> cause
    missing: tuple[str, ...] = ()  # listed, but not there
    unlisted: tuple[str, ...] = ()  # there, but in no list or no class
    empty_classes: tuple[str, ...] = ()
    copies: tuple[tuple[Clip, ...], ...] = ()  # each set of clips that were given with the same frames
    notes: tuple[str, ...] = ()  # what was unused, left out or unknown, as sentences
    details: dict[str, Sequence[str]] = field(default_factory=dict)  # a note -> all that it is about

    def noting(self, *notes: str) -> Self:
        """The same dataset, with these notes after its own."""
        return replace(self, notes=(*self.notes, *notes))

    def naming(self, what: Note, names: Sequence[str]) -> Self:
        """The same dataset with a note that says `what` of these names, if there are any."""
        if not names:
            return self
        note = note_naming(what, names)
        return replace(self, notes=(*self.notes, note), details=self.details | {note: names})


def note_naming(what: Note, names: Sequence[str]) -> Note:
    """A note that counts names and gives the first few: "Not videos (6): a, b, c, d and 2 more."."""
    return Note(what.code, f"{what} ({len(names)}): {some(names, 4)}.")


def user_path(text: str) -> Path:
    """A path that a user typed, made absolute."""
    return expand_home(text).absolute()


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    """The items that have each key, in their order."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def classes_of(clips: Iterable[Clip]) -> list[str]:
    """The clips' labels in alphabetical order, whatever the case."""
    return sorted({clip.label for clip in clips}, key=lambda label: (label.casefold(), label))


def fingerprint(clips: Iterable[Clip]) -> str:
    """A digest that changes with any clip's frames, label, source or part, but not with where files lie."""
    return digest([(clip.key, clip.label, clip.source, clip.part) for clip in clips])
