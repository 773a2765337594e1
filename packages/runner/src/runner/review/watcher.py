"""Watching the project's videos in the background, so that teaching finds their features in the cache."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from runner.annotations.record import Record
from runner.errors import UserError
from runner.progress import log
from runner.review.background import Background
from runner.review.folder import ProjectFolder
from runner.review.library import Library
from runner.review.watching import Watching

if TYPE_CHECKING:
    from runner.models.streaming import Subjects
    from runner.prediction.extractor import FeatureExtractor

_TRIES = 3  # if so many videos fail before any succeeds, the cause is the model's
_ZOOM_VIDEOS = 8  # in which the subject's size is measured


class VideoWatcher:
    """Watches one video after another, those that people have on screen first.

    Attributes:
        watched: for each video that is done, a record of its subjects and of what can't be read.
        problem: why the last video that failed couldn't be watched, such as for lack of its tracks.
    """

    def __init__(
        self,
        folder: ProjectFolder,
        library: Library,
        background: Background,
        on_watched: Callable[[int], None],
    ) -> None:
        self._folder, self._library, self._background = folder, library, background
        self.options, self._on_watched = Watching().over(folder.project.watching), on_watched
        self.watched: dict[int, Record] = {}
        self.problem = ""
        self.wanted = 0  # the video that is on screen
        self._failed: set[int] = set()
        self._reached = 0.0  # seconds, in the video that is being watched
        self._extractor: FeatureExtractor | None = None
        self._loading, self._measuring = threading.Lock(), threading.Lock()

    @property
    def extractor(self) -> "FeatureExtractor":
        """It is made on first use, since importing torch takes seconds and marking needs none of it."""
        with self._loading:
            if self._extractor is None:
                from runner.prediction.extractor import FeatureExtractor

                self._extractor = FeatureExtractor(self.options.model)
            return self._extractor

    @property
    def subjects(self) -> "Subjects":
        """Whom to watch. The zoom comes from a few videos and not from marks, so none is watched twice."""
        from runner.models.streaming import Subjects
        from runner.prediction.extractor import as_clip

        tracks = Path(self.options.tracks) if self.options.tracks else None
        with self._measuring:
            subjects = Subjects(dict(self.options.regions), tracks, zoom=self.options.zoom)
            if subjects.zoom is None:
                self._library.opened.wait()
                videos = self._library.readable(self._videos())
                examples = [
                    (as_clip(self._library.path(video)), [(0.0, self._library.duration(video) or 0)])
                    for video in videos[:: -(-len(videos) // _ZOOM_VIDEOS) or 1]
                ]
                subjects = self.extractor.watcher.fitted(subjects, examples)
                self.options = replace(self.options, zoom=subjects.zoom)
                with suppress(OSError), self._folder.changing() as project:
                    project.watching["zoom"] = subjects.zoom
            return subjects

    @property
    def activity(self) -> str:
        """How far the watching is, or "" once it has ended."""
        videos = self._videos()
        done = [video for video in videos if video in self.watched]
        if len(done) == len(videos):
            return ""
        seconds, seen = (sum(self._library.duration(video) or 0 for video in some) for some in (videos, done))
        share = min((seen + self._reached) / seconds, 0.99) if seconds else 0
        return f"The model is watching video {len(done) + 1} of {len(videos)}: {share:.0%} in all"

    def watch_all(self) -> None:
        """Runs in the background. Marking goes on, whatever befalls the model."""
        while left := [video for video in self._videos() if video not in self.watched]:
            video = self.wanted if self.wanted in left else left[0]
            try:
                record = self.extractor.watch(self._library.path(video), self._advance, self.subjects)
            except Exception as error:
                self._failed = self._failed | {video}
                self.problem = (
                    f"The model can't watch {self._library.entries[video].name}: {explained(error)}"
                )
                if not self.watched and len(self._failed) >= _TRIES:
                    self._failed = self._failed.union(left)
                continue
            self._reached, self.watched = 0.0, self.watched | {video: record}
            self._on_watched(video)

    def _videos(self) -> list[int]:
        entries = enumerate(self._library.entries)
        return [video for video, entry in entries if entry.path and video not in self._failed]

    def _advance(self, seconds: float, _: float | None) -> None:
        self._background.check()
        self._reached = seconds


def explained(error: Exception) -> str:
    """An error of a background job, as the page shows it. One that isn't the user's is logged in full."""
    if isinstance(error, UserError | OSError):
        return str(error)
    log.error("An unexpected error", exc_info=error)
    return f"{type(error).__name__}: {error}"
