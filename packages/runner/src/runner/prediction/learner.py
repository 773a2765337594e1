"""Learning from a support: to find events, and to label clips. Each is learned when it is first needed."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from statistics import median

import fewshot
from fewshot.events.detector import EventDetector
from fewshot.events.windows import Span, Windows
from runner.annotations.record import Record
from runner.datasets.clips import Clip, Region, grouped
from runner.datasets.sources import source_units
from runner.errors import UserError, listing
from runner.models.streaming import Subjects
from runner.notes import Note
from runner.prediction.cycles import cyclic_classes
from runner.prediction.examples import Examples, cut_examples, spread
from runner.prediction.extractor import FeatureExtractor
from runner.prediction.recordings import (
    Take,
    as_marked,
    readable,
    say_joined_subjects,
    take_of_clip,
    takes_of,
    watch_takes,
)
from runner.prediction.records import ClassReport, Report, Seconds
from runner.prediction.saved import Labels, Saved
from runner.prediction.settings import Selection
from runner.prediction.support import NOTHING, Marked, Support, classes_to_learn
from runner.progress import say

_FEW_EXAMPLES, _POOR_SCORE = 3, 70  # below either, a class needs more examples
_CLIPS_A_CLASS = 20  # trimmed clips that are watched to find events; more add little


class Learner:
    """Learns from `support`, and from all that an `earlier` recogniser was taught.

    Args:
        subjects: whom to watch in the marked recordings.
        clip_region: the part of trimmed clips to look at.
    """

    def __init__(
        self,
        support: Support,
        extractor: FeatureExtractor,
        selection: Selection,
        subjects: Subjects,
        clip_region: Region | None = None,
        earlier: Saved | None = None,
    ) -> None:
        self.extractor, self.selection, self.subjects, self.earlier = extractor, selection, subjects, earlier
        before = earlier.labels_to_extend() if earlier else Labels()
        support = support.over(before.recordings)
        self.fresh = {video.digest for video in (*support.clips, *(one.video for one in support.recordings))}
        self._before = before.without(self.fresh)
        self._counts = support.labels + self._before.counts()
        self.classes = classes_to_learn(self._counts, selection)
        self._given, self.clip_region = support, clip_region
        self.clips = [
            replace(clip, label=clip.label if selection.keeps(clip.label) else NOTHING, region=clip_region)
            for clip in support.clips
            if clip.label not in selection.ignore
        ]
        self.has_ranges = bool(support.recordings or self._before.recordings)
        if len(self.classes) < 2 and not self.has_ranges and NOTHING not in {c.label for c in self.clips}:
            raise UserError(
                f"the support has one class, {self.classes[0]}; it takes two or more to choose between"
            )
        self._detectors: dict[Windows | None, EventDetector] = {}
        self._takes: dict[bool, list[Take]] = {}

    def videos(self) -> list[Clip]:
        """All that were given."""
        return [*self._given.clips, *(one.video for one in self._given.recordings)]

    @cached_property
    def recordings(self) -> list[Marked]:
        """The marked recordings that open, in an order that doesn't depend on the order of rows."""
        ordered = sorted(self._given.recordings, key=lambda one: one.video.digest)
        return readable(ordered, self.extractor)

    @cached_property
    def takes_by_recording(self) -> list[list[Take]]:
        """The subjects of each marked recording, before any of it is watched."""
        by_video = [takes_of(one, self.subjects) for one in self.recordings]
        say_joined_subjects([takes[0] for takes in by_video], self.subjects)
        return by_video

    @cached_property
    def cyclic(self) -> list[str]:
        """The classes whose examples repeat a movement, as walking does."""
        takes = [
            *(take for own in self.takes_by_recording for take in own),
            *map(take_of_clip, self._trimmed),
        ]
        cuts = cut_examples(takes, self.selection, 0, _CLIPS_A_CLASS)
        found = cyclic_classes((clip for _, clip in cuts if clip.label != NOTHING), self.extractor.decoding)
        if self.earlier:  # a few more examples don't change what a class is
            found = [*self.earlier.cyclic, *(label for label in found if label not in self.earlier.classes)]
        return sorted(set(found).intersection(self.classes))

    @cached_property
    def labels(self) -> Labels:
        """All that people have said, by each video's digest."""
        return Labels(
            recordings=self._before.recordings | {one.video.digest: one.record for one in self.recordings},
            clips=self._before.clips | {clip.digest: clip.label for clip in self._given.clips},
        )

    @cached_property
    def usual_length(self) -> float:
        """The seconds of the median example."""
        lengths = [
            min(mark.end, record.duration or mark.end) - mark.start
            for record in (*self.labels.recordings.values(), *(one.record for one in self._trimmed))
            for mark in record.marks
            if self.selection.keeps(mark.label)
        ]
        return median(lengths) if lengths else self.earlier.usual_length if self.earlier else 0

    def watches_streams(self, windows: Windows | None) -> bool:
        return windows is None and self.extractor.stream is not None

    def takes(self, *, streams: bool) -> list[Take]:
        """What the detector learns from. The first call watches it."""
        if streams not in self._takes:
            by_video = [*self.takes_by_recording, *([take_of_clip(one)] for one in self._trimmed)]
            self._takes[streams] = watch_takes(by_video, self.selection, self.extractor, streams=streams)
        return self._takes[streams]

    def detector(self, windows: Windows | None = None) -> EventDetector:
        """What finds events: in the model's stream or, if it has none or `windows` are given, in windows."""
        if windows not in self._detectors:
            try:
                self._detectors[windows] = self._fit(windows)
            except ValueError as error:
                raise UserError(f"events can't be learned from the support: {error}") from error
        return self._detectors[windows]

    def report(self, windows: Windows | None, examples: Callable[[], Examples]) -> Report:
        """The scores on left-out examples: of events for recordings, and of labels for trimmed clips."""
        scores: dict[str, float | None] = {}
        if self.has_ranges:
            trust = self.detector(windows).trust
            report = Report("event F1", None, None, [], seconds=self.seconds(windows))
            if trust:
                scores, interval = trust.by_class, (trust.low, trust.high)
                report = replace(
                    report, score=trust.f1, frame_accuracy=trust.frame_accuracy, interval=interval
                )
        else:
            held_out = examples().leave_one_out()
            scores, report = dict(held_out.by_class), Report("accuracy", held_out.accuracy, None, [])
        classes = [
            ClassReport(label, count, score, count < _FEW_EXAMPLES or (score or 0) < _POOR_SCORE)
            for label, count, score in ((one, self._counts[one], scores.get(one)) for one in self.classes)
        ]
        return replace(report, classes=classes)

    def seconds(self, windows: Windows | None = None) -> Seconds:
        """How the marked recordings' time is taken."""
        takes = [take for take in self.takes(streams=self.watches_streams(windows)) if not take.trimmed]
        records: list[tuple[Record, str | None]] = [(take.record, take.marked_as) for take in takes]
        for record in self._before.recordings.values():
            apart = (len(self.subjects.regions) > 1 or self.subjects.tracks) and record.subjects
            records += [(record, subject) for subject in apart or [None]]
        sums = [0.0] * 4
        for record, subject in records:
            split = self.selection.split(record, subject).seconds
            sums = [a + b for a, b in zip(sums, (*split, (record.duration or 0) - sum(split)), strict=True)]
        return Seconds(*(round(max(seconds, 0), 3) for seconds in sums))

    @cached_property
    def _trimmed(self) -> list[Marked]:
        by_label = grouped(self.clips, lambda clip: clip.label)
        chosen = (clip for own in by_label.values() for clip in spread(own, _CLIPS_A_CLASS))
        return readable(list(map(as_marked, chosen)), self.extractor)

    def _fit(self, windows: Windows | None) -> EventDetector:
        streams = self.watches_streams(windows)
        if self.earlier and not streams:
            raise UserError("--window can't be changed by teaching more; teach afresh from all the files")
        takes = self.takes(streams=streams)
        source = source_units([take.video for take in takes])
        recordings = [take.for_detector(self.selection, self.extractor, source(take.video)) for take in takes]
        if self.earlier:
            recordings += [
                one for one in self.earlier.detector().examples if one.name.split()[0] not in self.fresh
            ]
        if lost := set(self.classes) - {label for one in recordings for *_, label in one.events}:
            raise UserError(f"no example of the class {min(lost)} can be read")
        recordings = [one for one in recordings if one.events or one.watched]
        if streams:
            return EventDetector.fit(
                sorted(recordings, key=lambda one: one.name), fps=self.extractor.watcher.fps
            )
        if self.subjects.tracks:
            raise UserError("--tracks needs --model fast, default or best, and no --window")
        if self.extractor.stream:
            say(
                Note(
                    "windows",
                    "With --window, each window is embedded as a clip. Without it, watching is much faster.",
                )
            )
        by_name = {f"{take.video.digest} {take.stream}": take for take in takes}
        kept = [by_name[one.name] for one in recordings]
        recordings = [replace(one, features=None) for one in recordings]
        return EventDetector.fit(recordings, lambda spans: self._embed_windows(kept, spans), windows)

    def _embed_windows(self, takes: Sequence[Take], windows: Sequence[tuple[int, Span]]) -> fewshot.Features:
        clips = [
            replace(
                take.video, name=f"{take.video.name} at {start:g} s", start=start, end=end, region=take.region
            )
            for take, (start, end) in ((takes[number], span) for number, span in windows)
        ]
        embedded = self.extractor.embedder.embed(clips)
        if embedded.unreadable:
            raise UserError(f"parts of the support can't be read:{listing(embedded.unreadable)}")
        return embedded.features
