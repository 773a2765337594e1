"""Learning from a training set: to find events, and to label clips. Each is learned when first needed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import fewshot
import runner
from fewshot.events.detector import EventDetector
from fewshot.events.windows import Span, Windows
from runner.datasets.sources import source_units
from runner.errors import UserError, listing
from runner.models.version import FEATURES_VERSION
from runner.notes import Note
from runner.prediction.cycles import cyclic_classes
from runner.prediction.examples import Examples, cut_examples
from runner.prediction.index import Index, Labels
from runner.prediction.labelling import ClipLearner
from runner.prediction.records import ClassReport, Report
from runner.prediction.support import NOTHING
from runner.prediction.takes import Take
from runner.prediction.training_set import CLIPS_A_CLASS, TrainingSet
from runner.progress import say

_FEW_EXAMPLES, _POOR_SCORE = 3, 70  # below either, a class needs more examples


class Learner:
    """Answers the same questions as a `Saved` recogniser, by learning from `training`."""

    def __init__(self, training: TrainingSet, clips: ClipLearner) -> None:
        self.training, self.clips = training, clips
        self.classes, self.has_ranges = training.classes, training.has_ranges
        self._detectors: dict[Windows | None, EventDetector] = {}

    @property
    def examples(self) -> Examples:
        """What labels whole clips."""
        return self.clips.examples()

    @property
    def labels(self) -> Labels:
        return self.training.labels

    @property
    def usual_length(self) -> float:
        return self.training.usual_length

    @property
    def zoom(self) -> float:
        return self.training.zoom

    @cached_property
    def cyclic(self) -> list[str]:
        """The classes whose examples repeat a movement, as walking does."""
        training, earlier = self.training, self.training.earlier
        cuts = cut_examples(
            [*training.recording_takes, *training.clip_takes], training.selection, 0, CLIPS_A_CLASS
        )
        known = {NOTHING, *(earlier.classes if earlier else ())}  # more examples don't change what a class is
        found = cyclic_classes(
            (clip for _, clip in cuts if clip.label not in known), training.extractor.decoding
        )
        return sorted({*found, *(earlier.cyclic if earlier else ())}.intersection(self.classes))

    def detector(self, windows: Windows | None = None) -> EventDetector:
        """What finds events: in the model's stream or, if it has none or `windows` are given, in windows."""
        if windows not in self._detectors:
            try:
                self._detectors[windows] = self._fit(windows)
            except ValueError as error:
                raise UserError(f"events can't be learned from the support: {error}") from error
        return self._detectors[windows]

    def report(self, windows: Windows | None = None) -> Report:
        """The scores on left-out examples: of events for recordings, and of labels for trimmed clips."""
        scores: dict[str, float | None] = {}
        if self.has_ranges:
            detector = self.detector(windows)
            seconds = self.training.seconds(streams=detector.windows.is_stream)
            report = Report("event F1", None, None, [], seconds=seconds)
            if trust := detector.trust:
                scores = trust.by_class
                report = Report(
                    "event F1", trust.f1, trust.frame_accuracy, [], (trust.low, trust.high), seconds
                )
        else:
            held_out = self.examples.leave_one_out()
            scores, report = dict(held_out.by_class), Report("accuracy", held_out.accuracy, None, [])
        classes = [
            ClassReport(label, count, score, count < _FEW_EXAMPLES or (score or 0) < _POOR_SCORE)
            for label, count, score in (
                (one, self.training.counts[one], scores.get(one)) for one in self.classes
            )
        ]
        return replace(report, classes=classes)

    def for_saving(self, windows: Windows | None, *, clips: bool) -> tuple[Index, Examples | None]:
        """Learns all that isn't learned yet. With `clips`, marked ranges are embedded as clips."""
        training, is_stream = self.training, self.detector(windows).windows.is_stream
        if clips and training.earlier:
            training.earlier.for_saving(windows, clips=True)  # it may refuse
        pool = is_stream and not (clips or self.clips.is_in_use)
        examples = self.clips.examples(pool=pool) if self.clips.has_contrast else None
        index = Index(
            release=runner.__version__,
            classes=self.classes,
            cyclic=self.cyclic,
            examples=examples.index if examples else None,
            usual_length=self.usual_length,
            clip_region=training.clip_region,
            zoom=self.zoom if is_stream else 1,
            selection=training.selection,
            clip_features=FEATURES_VERSION,
            stream=training.extractor.watcher.spec if is_stream else None,
            report=self.report(windows),
            files={},
        )
        return index, examples

    def _fit(self, windows: Windows | None) -> EventDetector:
        training, extractor = self.training, self.training.extractor
        streams = windows is None and extractor.stream is not None
        if training.earlier and not streams:
            raise UserError("--window can't be changed by teaching more; teach afresh from all the files")
        takes = training.watched(streams=streams)
        source = source_units([take.video for take in takes])
        recordings = [take.for_detector(training.selection, extractor, source(take.video)) for take in takes]
        if training.earlier:
            before = training.earlier.detector().examples
            recordings += [one for one in before if one.name.partition(" ")[0] not in training.fresh]
        if lost := set(self.classes) - {label for one in recordings for *_, label in one.events}:
            raise UserError(f"no example of the class {min(lost)} can be read")
        recordings = [one for one in recordings if one.events or one.watched]
        if streams:
            return EventDetector.fit(sorted(recordings, key=lambda one: one.name), fps=extractor.watcher.fps)
        if extractor.stream:
            say(
                Note(
                    "windows", "With --window, each window is embedded as a clip, which is many times slower."
                )
            )
        by_name = {take.name: take for take in takes}
        takes, recordings = (
            [by_name[one.name] for one in recordings],
            [replace(one, features=None) for one in recordings],
        )
        return EventDetector.fit(recordings, lambda spans: self._embed_windows(takes, spans), windows)

    def _embed_windows(self, takes: Sequence[Take], windows: Sequence[tuple[int, Span]]) -> fewshot.Features:
        clips = []
        for number, (start, end) in windows:
            video, region = takes[number].video, takes[number].region
            clips.append(
                replace(video, name=f"{video.name} at {start:g} s", start=start, end=end, region=region)
            )
        embedded = self.training.extractor.embedder.embed(clips)
        if embedded.unreadable:
            raise UserError(f"parts of the support can't be read:{listing(embedded.unreadable)}")
        return embedded.features
