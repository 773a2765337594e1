"""Reading the project of `runner annotate`, a folder of plain files:

    project.json                  the format's number, the videos, the labels, the model and the blind sample
    raters/NAME/edits.jsonl       each step of one rater's work, a line each; it only ever grows
    raters/NAME/guesses.json      what the model that they taught found

Wherever annotations are read, the folder of a rater stands for their marks over their model's guesses, and
either file for its part alone. The project's own folder stands for its only rater.
"""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from runner.annotations.intervals import Interval, inside, outside, union
from runner.annotations.items import Item, guessed_record, marked_record
from runner.annotations.overlaying import overlay
from runner.annotations.record import Record
from runner.errors import UserError, some

FORMAT = 1
PROJECT, RATERS, EDITS, GUESSES = "project.json", "raters", "edits.jsonl", "guesses.json"


@dataclass
class ProjectVideo:
    """One of a project's videos. Its number is its place in the list, which never changes.

    Attributes:
        path: where it was last seen.
        relative: the same place from the project's folder, which still holds if the two move together.
        fingerprint: tells it from any other video that comes to lie there.
        size: of the file, in bytes; None for a folder of frames.
        duration: in seconds, once it is known.
    """

    path: str
    relative: str
    fingerprint: str
    size: int | None = None
    duration: float | None = None

    def places(self, project: Path) -> list[Path]:
        """Where to look for it, in order."""
        return [Path(os.path.normpath(project.resolve() / self.relative)), Path(self.path)]


@dataclass
class Project:
    """What project.json holds.

    Attributes:
        labels: all that were ever used, in the order of their number keys.
        watching: the options of the model that watches the videos.
        sample: the stretches that are scored blind, and never taught: [video, start, end].
    """

    videos: list[ProjectVideo] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    watching: dict[str, Any] = field(default_factory=dict)
    sample: list[list[Any]] = field(default_factory=list)

    def sample_in(self, video: int) -> list[Interval]:
        """The time of the blind sample in one video."""
        return union((start, end) for number, start, end in self.sample if number == video)


def is_project(path: Path) -> bool:
    """Whether `path` is a project's folder or its project.json, a rater's folder, or one of their files."""
    return _project_of(path) is not None


def read_project(path: Path, *, teaching: bool = False, steps: int | None = None) -> list[Record]:
    """A record for each video that `path` has something about, under the video's absolute path.

    With `teaching`, the time of the blind sample is left out, as if nobody had looked at it. With `steps`,
    only the rater's first so many count.
    """
    rater = rater_of(path)
    folder = rater.parent.parent
    project = load_project(folder)
    items = defaultdict(list)
    for item in replay(read_steps(rater / EDITS)[0][:steps] if path.name != GUESSES else ()).values():
        items[item["video"]].append(item)
    found = load_guesses(rater / GUESSES)["videos"] if path.name != EDITS else {}
    records = []
    for number, video in enumerate(project.videos):
        if number in items or str(number) in found:
            name, facts = str(_locate(video, folder)), {"duration": video.duration, "size": video.size}
            marks = marked_record(name, items[number], rater.name, **facts)
            if teaching:
                marks = without_time(marks, project.sample_in(number))
            records.append(overlay(guessed_record(name, found.get(str(number), {}), **facts), marks))
    return records


def rater_of(path: Path) -> Path:
    """The folder of the rater that a path into a project stands for."""
    if (folder := _project_of(path)) is None:
        raise UserError(f"{path} is no project of `runner annotate`")
    if (path := path.resolve()) in (folder, folder / PROJECT):
        load_project(folder)  # a damaged or later project is named as such, though it may have no rater
        return _only_rater(folder)
    return path if path.is_dir() else path.parent


def load_project(folder: Path) -> Project:
    """The content of a project's project.json."""
    stored = _read_json(folder / PROJECT)
    try:
        videos = [ProjectVideo(**video) for video in stored["videos"]]
        return Project(videos, stored["labels"], stored["watching"], stored["sample"])
    except (KeyError, TypeError) as error:
        raise UserError(f"{folder / PROJECT} is damaged: {error}") from error


def load_guesses(path: Path) -> dict[str, Any]:
    """The content of a guesses.json. Under `videos` are the `Findings`, by the video's number as text."""
    return _read_json(path) if path.exists() else {"format": FORMAT, "videos": {}}


def read_steps(path: Path) -> tuple[list[dict[str, Any]], int]:
    """The steps in an edits.jsonl, and how many of its bytes hold them.

    A last line with no line end was cut off as it was written, so it never showed as done, and is ignored.
    """
    content = path.read_bytes() if path.exists() else b""
    whole = content[: content.rfind(b"\n") + 1]
    steps = []
    for number, line in enumerate(whole.splitlines(), 1):
        try:
            step = json.loads(line)
            dict(step["changes"])
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(
                f"{path}, line {number} is damaged. Restore the file from a backup, or delete that line to "
                "lose that one edit"
            ) from error
        steps.append(step)
    return steps, len(whole)


def replay(steps: Iterable[Mapping[str, Any]], items: dict[str, Item] | None = None) -> dict[str, Item]:
    """The items, by id, after `steps`. Each step has `changes`: pairs of an id, and its item or None."""
    items = {} if items is None else items
    for step in steps:
        for name, item in step["changes"]:
            if item is None:
                items.pop(name, None)
            else:
                items[name] = item
    return items


def raters_of(folder: Path) -> list[str]:
    """The names of a project's raters."""
    return sorted(path.parent.name for path in (folder / RATERS).glob(f"*/{EDITS}"))


def without_time(record: Record, time: Sequence[Interval]) -> Record:
    """A person's record as if they had never looked at `time`, nor at the marks that reach into it."""
    if not time:
        return record
    kept, lost = [], list(time)
    for mark in record.events:
        if inside(mark.start, max(mark.end, mark.start + 1e-6), time):
            lost.append((mark.start, mark.end))
        else:
            kept.append(replace(mark, status=mark.status or "added"))  # so that it is given no new margin
    lost = union(lost)
    watched = [
        replace(span, start=start, end=end)
        for span in record.watched
        for start, end in outside(span.start, span.end, lost)
    ]
    return replace(record, events=kept, watched=watched)


def _project_of(path: Path) -> Path | None:
    path = path.resolve()
    inner = path.parent if path.name in (PROJECT, EDITS, GUESSES) and path.is_file() else path
    for folder in (inner, inner.parent.parent) if inner.parent.name == RATERS else (inner,):
        if inner.is_dir() and (folder / PROJECT).is_file() and (folder / RATERS).is_dir():
            return folder
    return None


def _only_rater(folder: Path) -> Path:
    raters = [folder / RATERS / name for name in raters_of(folder)]
    working = [one for one in raters if (one / EDITS).stat().st_size or (one / GUESSES).exists()]
    if not working:
        raise UserError(f"nothing has been marked in the project {folder} yet")
    if len(working) > 1:
        raise UserError(f"{folder} holds the work of several raters; give one of {some(working)}")
    return working[0]


def _locate(video: ProjectVideo, folder: Path) -> Path:
    def fits(place: Path) -> bool:
        return (
            place.is_dir() if video.size is None else place.is_file() and place.stat().st_size == video.size
        )

    return next(filter(fits, video.places(folder)), Path(video.path))


def _read_json(path: Path) -> dict[str, Any]:
    try:
        stored = json.loads(path.read_bytes())
        is_later = stored["format"] > FORMAT
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is damaged, or is not fewmotion's: {error}") from error
    if is_later:
        raise UserError(f"{path} has format {stored['format']}, from a later fewmotion; upgrade to open it")
    return stored
