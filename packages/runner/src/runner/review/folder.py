"""Changing a project's project.json, which the apps of several raters may share."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

import filelock

from runner.annotations.project import FORMAT, PROJECT, RATERS, Project, ProjectVideo, load_project
from runner.datasets.walking import walk
from runner.errors import UserError, some
from runner.files import write_json
from runner.files.home import expand_home
from runner.files.writing import is_scratch
from runner.notes import Note
from runner.review.media import fingerprint
from runner.review.reading import absolute
from runner.terminal import valid_text

_LOCK = ".project.lock"


class ProjectFolder:
    """A project on disk, which is made if `path` is new or empty.

    Attributes:
        project: the content of project.json when it was last read. It is replaced, never altered.
    """

    def __init__(self, path: Path) -> None:
        self.path = expand_home(path).resolve()
        if not (self.path / PROJECT).exists():
            others = [
                one for one in self.path.glob("*") if one.name not in (RATERS, _LOCK) and not is_scratch(one)
            ]
            if self.path.is_file() or any(not one.name.startswith(".") for one in others):
                raise UserError(f"{path} exists, and is no project; give a new folder's name as --project")
            (self.path / RATERS).mkdir(parents=True, exist_ok=True)
        with self.changing():
            (self.path / RATERS).mkdir(exist_ok=True)

    @contextmanager
    def changing(self) -> Iterator[Project]:
        """Gives the project as it is on disk now. What the block makes of it is written, if that differs."""
        with filelock.FileLock(self.path / _LOCK):
            exists = (self.path / PROJECT).exists()
            project = load_project(self.path) if exists else Project()
            before = asdict(project)
            yield project
            if not exists or asdict(project) != before:
                write_json(self.path / PROJECT, {"format": FORMAT, **asdict(project)})
            self.project = project

    def add_labels(self, labels: Iterable[str]) -> None:
        """Give new labels their lasting places. That is no edit, so a full disk doesn't stop it."""
        if new := [label for label in dict.fromkeys(labels) if label and label not in self.project.labels]:
            with suppress(OSError), self.changing() as project:
                project.labels += [label for label in new if label not in project.labels]

    def add_videos(self, paths: Sequence[Path]) -> list[int]:
        """The number of each video. One that has moved keeps its number, and so its marks."""
        with self.changing() as project:
            places = [self.locate(video) for video in project.videos]
            known = {place.resolve(): number for number, place in enumerate(places) if place}
            for path in paths:
                if path.resolve() not in known:
                    video = self._entry(path)
                    lost = (
                        n
                        for n, place in enumerate(places)
                        if not place and _is_same(project.videos[n], video)
                    )
                    if (number := next(lost, len(places))) == len(places):
                        project.videos.append(video)
                        places.append(path)
                    places[number], known[path.resolve()] = path, number
            for video, place in zip(project.videos, places, strict=True):
                if place:
                    vars(video).update(vars(self._entry(place)), duration=video.duration)
        return [known[path.resolve()] for path in paths]

    def locate(self, video: ProjectVideo) -> Path | None:
        """Where a video is. Another video in its place doesn't count."""
        places = (place for place in video.places(self.path) if place.exists())
        return next((place for place in places if _fingerprint(place) == video.fingerprint), None)

    def _entry(self, path: Path) -> ProjectVideo:
        path = absolute(path)
        relative = os.path.relpath(path, self.path) if path.anchor == self.path.anchor else path
        size = path.stat().st_size if path.is_file() else None
        return ProjectVideo(str(path), Path(relative).as_posix(), _fingerprint(path), size)


def videos_in(places: Sequence[str | Path], project: Path) -> tuple[list[Path], list[Note]]:
    """The videos among `places` and below them, outside the project's folder; and notes on the rest."""
    videos, others = [], []
    for place in map(expand_home, places):
        if not place.exists():
            raise UserError(f"there is no video or folder {place}")
        if not place.is_dir():
            videos.append(place)
            continue
        found = walk(place)
        outer = [name for name in found.clips if project not in (place / name).resolve().parents]
        if not outer:
            raise UserError(f"{place} holds no video")
        videos += [place.resolve() / name for name in outer]
        others += [
            valid_text(name) for name in found.others if project not in (place / name).resolve().parents
        ]
    return videos, [Note("not-videos", f"Not videos, so not used: {some(others)}")] * bool(others)


def _is_same(one: ProjectVideo, other: ProjectVideo) -> bool:
    """Files that can't be read have no fingerprint, so their paths have to tell."""
    return (
        one.fingerprint == other.fingerprint if one.fingerprint and one.size != 0 else one.path == other.path
    )


def _fingerprint(path: Path) -> str:
    try:
        return fingerprint(path)
    except OSError:
        return ""
