"""Finding the events in one video, or in a part of one."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import torch

import fewshot
import vidsample
from fewshot.events.detector import EventDetector
from fewshot.events.windows import Windows
from runner.annotations.record import Event, Record, Unreadable
from runner.datasets import workers
from runner.datasets.clips import Clip, Region, grouped
from runner.datasets.probing import durations
from runner.errors import UserError
from runner.files import digest, file_digest
from runner.models.streaming import Gap, Subjects
from runner.models.streaming_subjects import tracks_of
from runner.models.version import FEATURES_VERSION
from runner.prediction.cycles import with_cycles
from runner.prediction.decoding import EventDecoder, Scores, guess, record_of, scored, unreadable
from runner.prediction.examples import Examples
from runner.prediction.extractor import FeatureExtractor, Progress
from runner.prediction.windowed import find_in_windows, labelled_as_clips


class Findings(NamedTuple):
    """A video's guesses, and for each subject the probability of each class at each step: (steps, classes).

    Steps are `step` seconds apart, and those in a gap are NaN.
    """

    record: Record
    step: float
    probabilities: dict[str, np.ndarray]


@dataclass(frozen=True)
class Scanner:
    """All that it takes to find events. It can be pickled, and threads may share it.

    Attributes:
        detector: None for a classifier, whose logits for `windows` are decoded as they are.
        examples: where the detector has seen only trimmed clips, each event is cut out and labelled by these.
    """

    name: str
    extractor: FeatureExtractor
    detector: EventDetector | None
    windows: Windows
    subjects: Subjects
    cyclic: Sequence[str] = ()
    examples: Examples | None = None
    usual_length: float = 0
    unknown: str | None = None

    @property
    def can_split(self) -> bool:
        """Whether a video's parts can be scored apart, and then be put together by `decode`."""
        return self.windows.is_stream and not self.examples

    def scan(self, video: Clip, progress: Progress | None = None) -> Record:
        """The record of a whole video. If it can't be opened, the record says why."""
        try:
            record = (self._through_stream if self.windows.is_stream else self._through_windows)(
                video, progress
            )
        except vidsample.VideoError as error:
            return self.failure(video, error.cause)
        return replace(record, events=self.counted(record.events, video))

    def score(
        self, video: Clip, start: float = 0, end: float | None = None, progress: Progress | None = None
    ) -> Iterator[Scores | Gap]:
        """The scores and gaps from `start` to `end` seconds. It may raise `vidsample.VideoError`."""
        assert self.detector
        watcher = self.extractor.watcher
        try:
            items = watcher.watch(video, self.subjects, start=start, end=end, progress=progress)
        except UserError as error:  # its tracks are missing, or don't fit it
            raise vidsample.VideoError(video.path, str(error)) from error
        for item in items:
            yield scored(self.detector, item)

    def decode(self, video: Clip, items: Iterable[Scores | Gap]) -> Record:
        """The record for all of a video's scores and gaps, in order."""
        assert self.detector
        decoder = EventDecoder(self.detector, video.name, self.name, None if self.examples else self.unknown)
        rows = [row for item in items for row in decoder.push(item)]
        return decoder.record([*rows, *decoder.finish()])

    def findings(self, video: Clip) -> Findings:
        """`decode`, and the probabilities of each step, from one pass."""
        assert self.detector
        step, count = self.windows.step, len(self.detector.classes)
        try:
            items = list(self.score(video))
        except vidsample.VideoError as error:
            return Findings(self.failure(video, error.cause), step, {})
        probabilities = {}
        for subject in dict.fromkeys(item.subject for item in items):
            own = [item for item in items if item.subject == subject]
            rows = probabilities[subject] = np.full(
                (math.ceil(own[-1].end / step - 1e-6), count), np.nan, np.float32
            )
            for _, run in groupby(own, type):
                if scores := [item for item in run if isinstance(item, Scores)]:
                    found = self.detector.probabilities_from(torch.cat([one.scores for one in scores]))
                    rows[round(scores[0].start / step) :][: len(found)] = found
        return Findings(self.decode(video, items), step, probabilities)

    def counted(self, events: Sequence[Event], video: Clip) -> list[Event]:
        """The events, where those of a cyclic class have their number of cycles."""
        boxes: dict[str, np.ndarray] = {}
        if self.subjects.tracks and any(event.label in self.cyclic for event in events):
            watcher = self.extractor.watcher
            version = watcher.spec["reading_version"]
            _, boxes = tracks_of(video, self.subjects.tracks, None, watcher.decoding, version)
        counted = []
        for event in events:
            crop = self._crop(video, event.subject)
            if event.label in self.cyclic and event.subject in boxes:
                steps = slice(int(event.start / self.windows.step), math.ceil(event.end / self.windows.step))
                crop = replace(video, region=_around(boxes[event.subject][steps]))
            counted += with_cycles([event], crop, self.cyclic, self.extractor.decoding)
        return counted

    def failure(self, video: Clip, cause: str) -> Record:
        """The record of a video that can't be watched at all."""
        return Record(video.name, unreadable=[Unreadable(cause=cause)], model=self.name)

    def fingerprint(self) -> str:
        """Changes with anything that decides the events."""
        with TemporaryDirectory() as folder:
            if self.detector:
                self.detector.save(folder)
            if self.examples:
                self.examples.support_set.save(folder)
            learned = [file_digest(file) for file in sorted(Path(folder).iterdir())]
        checkpoint, stream = self.extractor.checkpoint, self.windows.is_stream and self.extractor.watcher.spec
        model = [checkpoint.record.model_dump(mode="json"), FEATURES_VERSION, stream]
        return digest(
            learned, model, repr([self.name, self.windows, self.subjects, self.cyclic, self.unknown])
        )

    def _crop(self, video: Clip, subject: str) -> Clip:
        return replace(video, region=self.subjects.regions.get(subject))

    def _through_windows(self, video: Clip, progress: Progress | None) -> Record:
        (duration,) = durations([video], self.extractor.decoding)
        if isinstance(duration, workers.Unreadable):
            return self.failure(video, duration.cause)
        rows: list[Event | Unreadable] = []
        embedder, subjects = self.extractor.embedder, list(self.subjects.regions) or [""]
        for name in subjects:
            crop = self._crop(video, name)
            found = list(find_in_windows(embedder, self.detector, self.windows, crop, duration, progress))
            events = self._relabelled([one for one in found if not isinstance(one, Gap)], crop)
            rows += [guess(event, video.name, self.name, name) for event in events]
            rows += [unreadable(one._replace(subject=name)) for one in found if isinstance(one, Gap)]
        return record_of(video.name, self.name, rows, max([duration, *(row.end for row in rows)]), subjects)

    def _through_stream(self, video: Clip, progress: Progress | None) -> Record:
        record = self.decode(video, self.score(video, progress=progress))
        if not self.examples:
            return record
        events = []
        for name, own in grouped(record.events, lambda event: event.subject).items():
            found = [fewshot.Event(one.start, one.end, one.label, one.probability or 0) for one in own]
            events += [
                guess(one, video.name, self.name, name)
                for one in self._relabelled(found, self._crop(video, name))
            ]
        return replace(record, events=events)

    def _relabelled(self, events: list[fewshot.Event], video: Clip) -> list[fewshot.Event]:
        if not self.examples:
            return events
        labeller = self.examples.labeller(self.name, self.extractor, None)
        return labelled_as_clips(events, video, labeller, self.windows, self.usual_length, self.unknown)


def _around(boxes: np.ndarray) -> Region | None:
    """The part of the picture that holds all of an animal's boxes, (steps, 4)."""
    if not len(boxes := boxes[np.isfinite(boxes).all(axis=1)].clip(0, 1)):
        return None
    (left, top), (right, bottom) = boxes[:, :2].min(axis=0).tolist(), boxes[:, 2:].max(axis=0).tolist()
    return left, top, right, bottom
