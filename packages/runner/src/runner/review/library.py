"""The app's videos, which are made ready for the browser in the background."""

import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from runner.review.background import Background
from runner.review.folder import ProjectFolder
from runner.review.media import Media, inspect, short_names, with_copy
from runner.terminal import valid_text
from vidsample import VideoError

_COPIES = ".copies"  # hidden, so that no command takes the copies for more videos
_WHEN_MISSING = "can't be played here: it has moved, this part is damaged, or the app has stopped."


@dataclass
class Entry:
    """One video. `path` is None if it isn't where it was, and `problem` says why it can't be shown."""

    name: str
    path: Path | None
    problem: str = ""
    media: Media | None = None
    copied: float = 0.0  # seconds
    opening: threading.Lock = field(default_factory=threading.Lock)
    copying: threading.Lock = field(default_factory=threading.Lock)  # taken once, by the thread that copies

    @property
    def is_settled(self) -> bool:
        return bool(self.problem or (self.media and self.media.file))


class Library:
    """All videos are opened first, which is quick, and then copied where they must be."""

    def __init__(self, folder: ProjectFolder, background: Background) -> None:
        self._folder, self._background = folder, background
        videos = folder.project.videos
        self._paths = [Path(video.path) for video in videos]
        self.entries = [
            Entry(valid_text(name), folder.locate(video))
            for name, video in zip(short_names(self._paths), videos, strict=True)
        ]
        for entry, path in zip(self.entries, self._paths, strict=True):
            if entry.path is None:
                entry.problem = "another video has taken its place" if path.exists() else "it has moved"
                entry.problem += ". Give its new place to runner annotate, and its marks go with it"
        self.opened = threading.Event()  # set once each video has been tried
        self._hurried = threading.Semaphore(2)

    def prepare_all(self) -> None:
        """Runs in the background."""
        try:
            for entry in self.entries:
                self._prepare(entry, copy=False)
        finally:
            self.opened.set()
        with suppress(OSError), self._folder.changing() as project:
            for video, entry in zip(project.videos, self.entries, strict=False):
                video.duration = entry.media.duration if entry.media else video.duration
        for entry in self.entries:
            self._prepare(entry, copy=True)

    def hurry(self, video: int) -> None:
        """Prepare the video that is on screen now, beside the others."""
        entry = self.entries[video]

        def prepare() -> None:
            try:
                self._prepare(entry, copy=True)
            finally:
                self._hurried.release()

        if not entry.is_settled and not entry.copying.locked() and self._hurried.acquire(blocking=False):
            self._background.start(prepare)

    def duration(self, video: int) -> float | None:
        """In seconds, if the video has ever been opened."""
        media = self.entries[video].media
        return media.duration if media else self._folder.project.videos[video].duration

    def readable(self, videos: Iterable[int]) -> list[int]:
        """Those of `videos` that are there, and have been opened."""
        return [video for video in videos if self.entries[video].path and self.entries[video].media]

    def path(self, video: int) -> Path:
        """Where the video is, or else where it was last seen."""
        return self.entries[video].path or self._paths[video]

    def describe(self, video: int) -> dict[str, Any]:
        """What the page knows of a video."""
        entry = self.entries[video]
        known = {"name": entry.name, "path": valid_text(self.path(video)), "duration": self.duration(video)}
        if entry.problem:
            problem = f"{entry.name} can't be read: {entry.problem}"
            return known | {"sources": [], "state": "can't be read", "problem": problem}
        if entry.media and entry.media.file:
            ready = {"sources": [f"videos/{video}"], "whenMissing": _WHEN_MISSING}
            return known | ready | {"state": "", "problem": ""}
        if entry.media:
            share = f"{entry.copied / entry.media.duration:.0%}"
            problem = f"Browsers can't play {entry.name} as it is, so it is being copied, once: {share}"
            return known | {"sources": [], "state": f"copying {share}", "problem": problem}
        return known | {"sources": [], "state": "opening", "problem": f"Opening {entry.name}"}

    def _prepare(self, entry: Entry, copy: bool) -> None:
        def advance(seconds: float) -> None:
            self._background.check()
            entry.copied += seconds

        self._background.check()
        if entry.is_settled or entry.path is None:
            return
        try:
            copies = self._folder.path / _COPIES
            with entry.opening:
                entry.media = entry.media or inspect(entry.path, copies)
            if copy and entry.media.file is None and entry.copying.acquire(blocking=False):
                entry.media = with_copy(entry.media, entry.path, copies, advance)
        except VideoError as error:
            entry.problem = error.cause
        except OSError as error:
            entry.problem = f"its copy couldn't be written ({error.strerror}). Start the app again to retry"
