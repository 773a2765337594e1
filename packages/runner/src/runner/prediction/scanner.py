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
from fewshot.events import naming
from fewshot.events.detector import EventDetector, events_from_logits
from fewshot.events.windows import Windows
from fewshot.features import parts
from runner.annotations.record import Event, Record, Unreadable
from runner.datasets import workers
from runner.datasets.clips import Clip
from runner.datasets.probing import durations
from runner.files import digest, file_digest
from runner.models.streaming import Gap, Subjects
from runner.models.streaming_windows import WindowChunk, window_stream
from runner.models.version import FEATURES_VERSION
from runner.prediction.cycles import with_cycles
from runner.prediction.decoding import EventDecoder, Scores, guess, record_of, scored
from runner.prediction.examples import Examples
from runner.prediction.extractor import FeatureExtractor, Progress

_CLIP_GRID = (
    0.25  # seconds; a stream's events are cut out on it, so that their features outlast a small shift
)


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
            if self.windows.is_stream:
                record = self.decode(video, self.score(video, progress=progress))
            else:
                record = self._through_windows(video, progress)
        except vidsample.VideoError as error:
            return self.failure(video, error.cause)
        return replace(record, events=self.counted(self._labelled_as_clips(video, record.events), video))

    def score(
        self, video: Clip, start: float = 0, end: float | None = None, progress: Progress | None = None
    ) -> Iterator[Scores | Gap]:
        """The scores and gaps from `start` to `end` seconds. It may raise `vidsample.VideoError`."""
        assert self.detector
        for item in self.extractor.watcher.watch(
            video, self.subjects, start=start, end=end, progress=progress
        ):
            yield scored(self.detector, item)

    def decode(self, video: Clip, items: Iterable[Scores | Gap]) -> Record:
        """The record for all of a video's scores and gaps, in order."""
        assert self.detector
        decoder = EventDecoder(self.detector, video.name, self.name)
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
        if self.subjects.tracks:  # the whole picture would show the other animals' cycles too
            return list(events)
        return [
            with_cycles([event], self._crop(video, event.subject), self.cyclic, self.extractor.decoding)[0]
            for event in events
        ]

    def failure(self, video: Clip, cause: str) -> Record:
        """The record of a video that can't be watched at all."""
        return Record(video.name, unreadable=[Unreadable(cause=cause)], model=self.name)

    def fingerprint(self) -> str:
        """Changes with anything that decides the events."""
        with TemporaryDirectory() as folder:
            for part in filter(None, (self.detector, self.examples and self.examples.support_set)):
                part.save(folder)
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
        spans, subjects = self.windows.spans(duration), list(self.subjects.regions) or [""]
        for subject in subjects:
            items = window_stream(self.extractor.embedder, self._crop(video, subject), spans, subject)
            for is_gap, run in groupby(items, lambda item: isinstance(item, Gap)):
                if is_gap:
                    rows += [
                        Unreadable(round(g.start, 3), round(g.end, 3), g.cause, subject)
                        for g in run
                        if isinstance(g, Gap)
                    ]
                    continue
                chunks = (item for item in run if isinstance(item, WindowChunk))
                events = self._window_events(chunks, duration, progress)
                rows += [guess(event, video.name, self.name, subject) for event in events]
        return record_of(video.name, self.name, rows, max([duration, *(row.end for row in rows)]), subjects)

    def _window_events(
        self, chunks: Iterable[WindowChunk], duration: float, progress: Progress | None
    ) -> list[fewshot.Event]:
        """The events in a run of windows with no gap among them."""
        scores, spans, edges = [], [], []
        for chunk in chunks:
            scores.append(self.detector.score(chunk.features) if self.detector else parts(chunk.features)[0])
            spans += chunk.spans
            edges += [chunk.start, duration if chunk.end >= duration - self.windows.step else chunk.end]
            if progress:
                progress(chunk.end, duration)
        if self.detector:
            events = self.detector.events(torch.cat(scores), spans)
        else:
            events = events_from_logits(torch.cat(scores), spans, self.extractor.checkpoint.record.classes)
        moved = {
            spans[0][0]: edges[0],
            spans[-1][1]: edges[-1],
        }  # the outer windows answer for all up to the ends
        return [
            event._replace(start=moved.get(event.start, event.start), end=moved.get(event.end, event.end))
            for event in events
        ]

    def _labelled_as_clips(self, video: Clip, events: Sequence[Event]) -> Sequence[Event]:
        if not self.examples:
            return events
        grid = _CLIP_GRID if self.windows.is_stream else self.windows.step / 2
        labelled = []
        for subject in dict.fromkeys(event.subject for event in events):
            own = [
                fewshot.Event(e.start, e.end, e.label, e.probability or 0)
                for e in events
                if e.subject == subject
            ]
            spans = (naming.middle(event, 2 * self.usual_length, grid) for event in own)
            clips = [replace(self._crop(video, subject), start=start, end=end) for start, end in spans]
            verdicts = []
            for event, features in zip(
                own, self.examples.embedder(self.extractor).stream(clips), strict=True
            ):
                if isinstance(features, workers.Unreadable):
                    verdicts.append((event.label, event.probability))
                    continue
                row = self.examples.label(video.name, self.name, features, None)
                strange = self.unknown and (row.novelty or 0) > naming.NOVEL
                verdicts.append(
                    ((strange and self.unknown) or row.closest or event.label, row.probability or 0)
                )
            labelled += [
                guess(e, video.name, self.name, subject)
                for e in naming.relabelled(own, verdicts, self.unknown)
            ]
        return labelled
