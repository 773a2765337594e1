"""One rater's model: teaching it from their marks, and keeping its guesses and suggestions up to date."""

import secrets
import threading
from collections.abc import Iterable
from dataclasses import asdict, replace
from statistics import median
from typing import TYPE_CHECKING, Any

from runner.annotations.intervals import Interval, inside, union
from runner.annotations.items import Findings, findings_of
from runner.annotations.project import without_time
from runner.annotations.record import Event, Record, Watched
from runner.errors import UserError
from runner.review.background import Background
from runner.review.folder import ProjectFolder
from runner.review.library import Library
from runner.review.rater import Rater
from runner.review.suggestions import Suggestion, candidates, is_counted
from runner.review.watcher import VideoWatcher, explained

if TYPE_CHECKING:
    from runner.prediction.recognizer import Recognizer
    from runner.prediction.records import Report


class Learner:
    """Teaches in the background. What it has taught is in guesses.json, under `teaching`.

    Attributes:
        problem: why the last teaching failed, if it did.
    """

    def __init__(
        self,
        folder: ProjectFolder,
        library: Library,
        watcher: VideoWatcher,
        background: Background,
        rater: Rater,
    ) -> None:
        self._folder, self._library, self._watcher, self._rater = folder, library, watcher, rater
        self._background, self._busy = background, threading.Lock()
        self._recognizer: Recognizer | None = None
        self.is_teaching, self.problem = False, ""

    def marks(self, items: dict[int, Any] | None = None, *, teaching: bool = False) -> dict[int, Record]:
        """The record of each video that the rater has worked on; with `teaching`, less the blind sample."""
        records = {}
        for video, own in (self._rater.items() if items is None else items).items():
            if video < len(self._library.entries):
                record = self._rater.marks(
                    video, own, self._library.path(video), self._library.duration(video)
                )
                records[video] = (
                    without_time(record, self._folder.project.sample_in(video)) if teaching else record
                )
        return {video: record for video, record in records.items() if record.seen_by_person}

    def teach(self) -> None:
        """Start to learn from the marks as they are now, and to label each watched video anew."""
        if not self.is_teaching:
            self.is_teaching, self.problem = True, ""
            self._background.start(self._teach)

    def catch_up(self, videos: Iterable[int] | None = None) -> None:
        """Label those of the watched `videos` that the last teaching hasn't."""
        with self._busy:
            teaching = self._rater.stored.get("teaching")
            videos = list(self._watcher.watched if videos is None else videos)
            due = [
                one
                for one in videos
                if teaching and self._rater.findings(one).get("taught") != teaching["id"]
            ]
            try:
                if teaching and due:
                    self._recognizer = self._recognizer or self._learn_again(teaching)
                    self._rater.store_findings(self._find(self._recognizer, due, teaching))
            except Exception as error:
                self.problem = f"New videos can't be labelled until you teach again: {explained(error)}"

    def _teach(self) -> None:
        try:
            with self._busy:
                steps = self._rater.step_count
                self._library.opened.wait()
                records = self._lessons(self._rater.items(steps))
                recognizer = self.learn(list(records.values()))
                events = [event for record in records.values() for event in record.events]
                teaching = {
                    "id": secrets.token_hex(8),
                    "steps": steps,
                    "model": self._watcher.options.model,
                    "watching": self._watcher.options.key,
                    "examples": [[video, one.label] for video in records for one in records[video].events],
                    "lengths": {
                        label: median(one.end - one.start for one in events if one.label == label)
                        for label in recognizer.classes
                    },
                    "trust": _trust(recognizer.report()),
                }
                found = self._find(recognizer, list(self._watcher.watched), teaching)
                self._rater.store_findings(found, teaching=teaching)
                self._recognizer = recognizer
        except Exception as error:
            self.problem = f"Teaching failed: {explained(error)}"
        finally:
            self.is_teaching = False

    def taught(self) -> list[Record]:
        """What the last teaching learned from."""
        teaching = self._rater.stored.get("teaching")
        return list(self._lessons(self._rater.items(teaching["steps"])).values()) if teaching else []

    def _lessons(self, items: dict[int, Any]) -> dict[int, Record]:
        records = self.marks(items, teaching=True)
        return {video: records[video] for video in self._library.readable(sorted(records))}

    def _learn_again(self, teaching: dict[str, Any]) -> "Recognizer":
        """The model of an earlier run of the app. The journal still has the marks as they were then."""
        if teaching["watching"] != self._watcher.options.key:
            raise UserError("the guesses so far come from another model, or from other regions or tracks")
        return self.learn(self.taught())

    def learn(self, records: list[Record]) -> "Recognizer":
        """A recogniser of the project's model and subjects."""
        from runner.prediction.recognizer import Recognizer

        if not any(record.events for record in records):
            raise UserError("mark an example first, outside the blind sample and in a video that can be read")
        whom = self._watcher.subjects
        return Recognizer(
            records,
            self._watcher.extractor,
            unknown=False,
            region=whom.regions or None,
            tracks=whom.tracks,
            zoom=whom.zoom,
        )

    def _find(
        self, recognizer: "Recognizer", videos: list[int], teaching: dict[str, Any]
    ) -> dict[int, Findings]:
        marks, findings = self.marks(), {}
        lengths = {label: teaching["lengths"].get(label, 1.0) for label in recognizer.classes}
        for video in videos:
            self._background.check()
            found = recognizer.find(self._library.path(video))
            known = union(self.settled(video, marks.get(video)))
            worth = candidates(video, found.record.guesses, found.probabilities, found.step, lengths, known)
            guesses = [replace(one, model="") for one in found.record.events if is_counted(one)]
            record = replace(found.record, events=guesses, model=teaching["model"])
            suggestions = [list(asdict(one).values()) for one in worth]
            findings[video] = findings_of(record) | {"taught": teaching["id"], "suggestions": suggestions}
        return findings

    def settled(self, video: int, marks: Record | None, label: str | None = None) -> list[Interval]:
        """The time in which nothing is suggested: what a person has dealt with, and the blind sample."""
        own: list[Event | Watched] = []
        if marks:
            own = [*marks.events, *(one for one in marks.watched if one.status != "assumed")]
        spans = [(one.start, one.end + 1e-3) for one in own if label is None or one.label in ("", label)]
        return spans + self._folder.project.sample_in(video)

    def outside_sample(self, found: Iterable[Suggestion]) -> list[Suggestion]:
        """Those of `found` that give nothing of the blind sample away."""
        sample = {video: self._folder.project.sample_in(video) for video, _, _ in self._folder.project.sample}
        return [one for one in found if not inside(one.start, one.end + 1e-3, sample.get(one.video, ()))]


def _trust(report: "Report") -> dict[str, Any]:
    """How well each label is found, as the page shows it."""
    text = "There are too few examples to tell how well the labels are found."
    if report.score is not None:
        interval = " (likely {:.0f} to {:.0f}%)".format(*report.interval) if report.interval else ""
        text = f"On marks that it was not shown, the model's F1 is {report.score:.0f}%{interval}."
        text += " At 100%, it finds every event and nothing else."
    labels = {
        one.label: {"f1": None if one.score is None else one.score / 100, "needsMore": one.needs_more}
        for one in report.classes
    }
    return {"text": text, "labels": labels}
