"""Finding examples to mark: stretches that are like one event, or that fit a sentence."""

import threading
from collections.abc import Iterable
from dataclasses import asdict
from itertools import islice
from typing import TYPE_CHECKING, Any

from runner.annotations.intervals import union
from runner.annotations.record import Event, Record, Watched
from runner.errors import UserError
from runner.progress import reporting
from runner.review.learner import Learner
from runner.review.library import Library
from runner.review.suggestions import Suggestion, peaks
from runner.review.watcher import VideoWatcher

if TYPE_CHECKING:
    from runner.models.words import WordModel

_HITS = 30


class Searches:
    """Each gives its hits as the page lists them, the best first. None lies in the blind sample.

    Attributes:
        activity: how far a search in words is, while one is under way.
    """

    def __init__(self, library: Library, watcher: VideoWatcher, learner: Learner) -> None:
        self._library, self._watcher, self._learner = library, watcher, learner
        self._words: WordModel | None = None
        self._searching = threading.Lock()
        self.activity = ""

    def similar(self, video: int, start: float, end: float, label: str, subject: str) -> list[dict[str, Any]]:
        """Teach a model this one event against the rest of its video, and rank the watched videos by it."""
        if video >= len(self._library.entries) or not label or end < start:
            raise UserError("that is no event of this project")
        if not (watched := self._library.readable(self._watcher.watched)):
            raise UserError("the model hasn't finished watching any video yet")
        path = str(self._library.path(video))
        event = Event(path, start, end, label, subject)
        recognizer = self._learner.learn(
            [Record(path, [event], [Watched()], duration=self._library.duration(video))]
        )
        marks, hits = self._learner.marks(), []
        for number in watched:
            found = recognizer.find(self._library.path(number))
            for name, table in found.probabilities.items():
                avoid = self._learner.settled(number, marks.get(number), label)
                avoid += [(start, end + found.step)] * (number == video and name in ("", subject))
                for first, last, mean in islice(
                    peaks(table[:, 0], found.step, end - start, union(avoid)), _HITS
                ):
                    hits.append(Suggestion(number, first, last, label, name or subject, mean))
        return _rows(sorted(hits, key=lambda hit: -hit.probability))

    def in_words(self, text: str) -> list[dict[str, Any]]:
        """The stretches that fit a sentence. The first search of a video has to look through it."""
        from runner.models.words import WordModel
        from runner.prediction.extractor import as_clip
        from runner.prediction.search import search

        def report(description: str, done: float, total: float) -> None:
            self.activity = f"{description}: {done / total:.0%}"

        self._library.opened.wait()
        videos = self._library.readable(range(len(self._library.entries)))
        with self._searching, reporting(report):
            try:
                clips = [as_clip(self._library.path(video)) for video in videos]
                machine = self._watcher.extractor.machine
                self._words = self._words or WordModel(machine)
                found = search(text, clips, top=2 * _HITS, machine=machine, words=self._words)
            finally:
                self.activity = ""
        numbers = {clip.name: video for clip, video in zip(clips, videos, strict=True)}
        hits = (Suggestion(numbers[one.video], one.start, one.end, "", "", 0) for one in found.events)
        return _rows(self._learner.outside_sample(hits))


def _rows(hits: Iterable[Suggestion]) -> list[dict[str, Any]]:
    """A search's scores only rank its hits, so the page is given the rank."""
    best = enumerate(islice(hits, _HITS), 1)
    return [asdict(hit) | {"probability": None, "reason": f"no. {rank}"} for rank, hit in best]
