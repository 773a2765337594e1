"""What one rater's page is told, and what it can ask for."""

from dataclasses import asdict
from functools import cached_property
from typing import TYPE_CHECKING, Any

from runner.annotations.project import raters_of
from runner.notes import Note
from runner.review.background import Background
from runner.review.folder import ProjectFolder
from runner.review.learner import Learner
from runner.review.library import Library
from runner.review.rater import Rater
from runner.review.searches import Searches
from runner.review.suggestions import UNSURE, Suggestion, ranked
from runner.review.watcher import VideoWatcher
from runner.terminal import valid_text

if TYPE_CHECKING:
    from runner.review.results import Results

_SUGGESTIONS = 40  # more than anyone checks before teaching again


class Desk:
    """One rater's work, model and results."""

    def __init__(
        self,
        folder: ProjectFolder,
        library: Library,
        watcher: VideoWatcher,
        background: Background,
        rater: Rater,
        notes: list[Note],
    ) -> None:
        self.rater, self._folder, self._library, self._watcher, self._notes = (
            rater,
            folder,
            library,
            watcher,
            notes,
        )
        self.learner = Learner(folder, library, watcher, background, rater)
        self.searches = Searches(library, watcher, self.learner)

    @cached_property
    def results(self) -> "Results":
        """It is made on first use, since the statistics take seconds to import."""
        from runner.review.results import Results

        return Results(self._folder, self._library, self.rater, self.learner)

    def opening(self) -> dict[str, Any]:
        """All that a newly opened page needs."""
        facts = {"title": valid_text(self._folder.path.name), "rater": self.rater.name, "marks": []}
        return facts | {"notes": [valid_text(note) for note in self._notes], **self.news(0, -1, None)}

    def news(self, steps: int, revision: int, video: int | None) -> dict[str, Any]:
        """What a page lacks that has seen so many `steps` and that `revision`, and has `video` on screen."""
        if video is not None and video < len(self._library.entries):
            self._library.hurry(video)
            self._watcher.wanted = video
        self.rater.follow_sample()
        now, teaching = self.rater.revision, self.rater.stored.get("teaching", {})
        return {
            "revision": now,
            "steps": self.rater.steps_since(steps),
            "guesses": self.rater.guesses_since(revision),
            "suggestions": self._suggestions(teaching) if now > revision else None,
            "videos": [self._video(number) for number in range(len(self._library.entries))],
            "labels": self._folder.project.labels,
            "model": {
                "isTeaching": self.learner.is_teaching,
                "activity": "Teaching…" if self.learner.is_teaching else self._watcher.activity,
                "searching": self.searches.activity,
                "problem": valid_text(self.learner.problem or self._watcher.problem),
                "trust": teaching.get("trust"),
                "raters": raters_of(self._folder.path),
            },
        }

    def _video(self, video: int) -> dict[str, Any]:
        known, found = self._library.describe(video), self.rater.findings(video)
        watched, media = self._watcher.watched.get(video), self._library.entries[video].media
        unreadable = found.get("unreadable") or [
            [*span, "damaged"] for span in (media.damaged if media else ())
        ]
        if watched and watched.duration:
            unreadable = [
                [one.start, min(one.end, watched.duration), one.cause] for one in watched.unreadable
            ]
        return known | {
            "subjects": list(watched.subjects if watched else found.get("subjects", ())),
            "unreadable": unreadable,
            "sample": [[start, end] for number, start, end in self._folder.project.sample if number == video],
        }

    def _suggestions(self, teaching: dict[str, Any]) -> list[dict[str, Any]]:
        videos = self.rater.stored["videos"].values()
        found = self.learner.outside_sample(
            Suggestion(*row) for one in videos for row in one.get("suggestions", ())
        )
        best = ranked(found, teaching.get("examples", ()), _SUGGESTIONS)
        return [asdict(one) | {"isGuess": one.reason == UNSURE} for one in best]
