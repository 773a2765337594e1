"""Learning from a support: to label clips, and to find events. Each is learned when it is first needed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from statistics import median

import fewshot
from fewshot.events.checking import cross_validate
from fewshot.events.detector import EventDetector
from fewshot.events.lessons import Recording, marks_everything
from fewshot.events.windows import Span, Windows
from runner.datasets.clips import Clip
from runner.datasets.sources import source_units
from runner.errors import UserError, listing
from runner.models.embedding import Embedded, Embedder
from runner.prediction.examples import Examples
from runner.prediction.records import ClassReport, Report
from runner.prediction.support import Support
from runner.progress import say

_FEW_EXAMPLES, _POOR_SCORE = 3, 70  # below either, a class needs more examples


class Teacher:
    """Learns from `support`, with the features of `embedder`.

    `unlabelled` clips help `head` to label clips.
    """

    def __init__(
        self, support: Support, embedder: Embedder, head: fewshot.Head, unlabelled: Sequence[Clip] = ()
    ) -> None:
        self.support, self.classes = support, support.classes
        self._embedder, self._head, self._unlabelled = embedder, head, unlabelled
        self._detectors: dict[Windows, EventDetector] = {}

    @cached_property
    def examples(self) -> Examples:
        """What labels whole clips. Each range is one clip to it."""
        if len(self.classes) < 2:
            raise UserError(
                f"the support has one class, {self.classes[0]}; it takes two or more to choose between. "
                "To find that action in long videos, use --timeline"
            )
        embedded = self._embed_skipping(self.support.clips, "support clips")
        clips = embedded.clips
        if lost := set(self.classes) - {clip.label for clip in clips}:
            raise UserError(f"no clip of the class {min(lost)} can be read")
        labels, sources = [clip.label for clip in clips], list(map(source_units(clips), clips))
        pool = self.pool.features if self._unlabelled else None
        try:
            fitted = fewshot.SupportSet(self._head, embedded.features, labels, sources, unlabelled=pool)
        except ValueError as error:
            raise UserError(f"the support can't be used: {error}") from error
        return Examples(fitted, [clip.name for clip in clips], any(clip.source for clip in clips))

    @cached_property
    def pool(self) -> Embedded:
        """The unlabelled clips and their features."""
        return self._embed_skipping(self._unlabelled, "unlabelled clips")

    @cached_property
    def usual_length(self) -> float:
        """The seconds of the median example."""
        return median(end - start for one in self._recordings for start, end, _ in one.events)

    def detector(self, windows: Windows | None = None) -> EventDetector:
        """What finds events, through `windows` or else those that suit the examples."""
        windows = windows or Windows.suited_to(mark for one in self._recordings for mark in one.events)
        if windows not in self._detectors:
            if self.support.has_ranges:
                say(
                    "The recordings are labelled throughout, so their unmarked time is not learned from."
                    if marks_everything(self._recordings)
                    else "Only some actions are marked, so the time around them is learned as background."
                )
            try:
                self._detectors[windows] = EventDetector.fit(self._recordings, self._embed_windows, windows)
            except ValueError as error:
                raise UserError(f"events can't be learned from the support: {error}") from error
        return self._detectors[windows]

    def report(self, windows: Windows | None = None) -> Report:
        """The scores on left-out sources: of events for recordings, and of labels for trimmed clips."""
        by_class: dict[str, float | None]
        by_events = not all(recording.is_trimmed for recording in self._recordings)
        if by_events:
            files = [file for file, _ in self._files]
            sources = list(map(source_units(files), files))
            scores = cross_validate(
                self._recordings, self._embed_windows, self.detector(windows).windows, sources
            )
            by_class = {label: own.f1 for label, own in scores.classes.items() if own.true} if scores else {}
            overall = (scores.overall.f1, scores.overall.frame_accuracy) if scores else (None, None)
        else:
            trust = self.examples.trust()
            by_class, overall = dict(trust.by_class), (trust.accuracy, None)
        counts = Counter(label for recording in self._recordings for *_, label in recording.events)
        classes = [
            ClassReport(
                label, counts[label], score, counts[label] < _FEW_EXAMPLES or (score or 0) < _POOR_SCORE
            )
            for label, score in ((label, by_class.get(label)) for label in self.classes)
        ]
        return Report("event F1" if by_events else "accuracy", *overall, classes)

    @cached_property
    def _files(self) -> list[tuple[Clip, Recording]]:
        return self.support.recordings(self._embedder.decoding)

    @cached_property
    def _recordings(self) -> list[Recording]:
        return [recording for _, recording in self._files]

    def _embed_windows(self, windows: Sequence[tuple[int, Span]]) -> fewshot.Features:
        files = (self._files[number][0] for number, _ in windows)
        clips = [
            replace(file, name=f"{file.path} at {start:g} s", start=start, end=end)
            for file, (_, (start, end)) in zip(files, windows, strict=True)
        ]
        embedded = self._embedder.embed(clips)
        if embedded.unreadable:
            raise UserError(f"parts of the support can't be read:{listing(embedded.unreadable)}")
        return embedded.features

    def _embed_skipping(self, clips: Sequence[Clip], what: str) -> Embedded:
        embedded = self._embedder.embed(clips)
        if embedded.unreadable:
            say(f"Unreadable {what} left out: {len(embedded.unreadable)}{listing(embedded.unreadable)}")
        return embedded
