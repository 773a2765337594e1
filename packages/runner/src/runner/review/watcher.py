"""Watching the project's videos in the background, so that teaching finds their features in the cache."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from runner.annotations.record import Record
from runner.errors import UserError
from runner.progress import log
from runner.review.background import Background
from runner.review.library import Library
from runner.review.watching import Watching

if TYPE_CHECKING:
    from runner.models.streaming import Subjects
    from runner.prediction.extractor import FeatureExtractor


class VideoWatcher:
    """Watches one video after another, those that people have on screen first.

    Attributes:
        watched: for each video that is done, a record of its subjects and of what can't be read.
        problem: why no video can be watched, if so.
    """

    def __init__(
        self, library: Library, options: Watching, background: Background, on_watched: Callable[[int], None]
    ) -> None:
        self.options, self._library, self._background, self._on_watched = (
            options,
            library,
            background,
            on_watched,
        )
        self.watched: dict[int, Record] = {}
        self.problem = ""
        self.wanted = 0  # the video that is on screen
        self._reached = 0.0  # seconds, in the video that is being watched
        self._extractor: FeatureExtractor | None = None
        self._loading = threading.Lock()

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
        from runner.models.streaming import Subjects

        tracks = Path(self.options.tracks) if self.options.tracks else None
        return Subjects(regions=dict(self.options.regions), tracks=tracks)

    @property
    def activity(self) -> str:
        """How far the watching is, or "" once it has ended."""
        videos = self._videos()
        done = [video for video in videos if video in self.watched]
        if self.problem or len(done) == len(videos):
            return ""
        seconds, seen = (sum(self._library.duration(video) or 0 for video in some) for some in (videos, done))
        share = min((seen + self._reached) / seconds, 0.99) if seconds else 0
        return f"The model is watching video {len(done) + 1} of {len(videos)}: {share:.0%} in all"

    def watch_all(self) -> None:
        """Runs in the background."""
        try:
            while left := [video for video in self._videos() if video not in self.watched]:
                video = self.wanted if self.wanted in left else left[0]
                record = self.extractor.watch(self._library.path(video), self._advance, self.subjects)
                self._reached, self.watched = 0.0, self.watched | {video: record}
                self._on_watched(video)
        except Exception as error:  # marking goes on, whatever befalls the model
            self.problem = f"The model can't watch the videos: {explained(error)}"

    def _videos(self) -> list[int]:
        return [video for video, entry in enumerate(self._library.entries) if entry.path]

    def _advance(self, seconds: float, _: float | None) -> None:
        self._background.check()
        self._reached = seconds


def explained(error: Exception) -> str:
    """An error of a background job, as the page shows it. One that isn't the user's is logged in full."""
    if isinstance(error, UserError | OSError):
        return str(error)
    log.error("An unexpected error", exc_info=error)
    return f"{type(error).__name__}: {error}"
