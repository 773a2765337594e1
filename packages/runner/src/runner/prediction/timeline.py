"""Finding and counting the events in a long video.

Only a few windows' frames and features are held at a time.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

import torch

from fewshot.events import naming
from fewshot.events.decoding import Event
from fewshot.events.detector import EventDetector, events_from_logits
from fewshot.events.windows import Span, Windows
from fewshot.features import parts, stack
from runner.batching import batched
from runner.datasets.clips import Clip
from runner.datasets.loading import FilePath
from runner.datasets.probing import durations
from runner.datasets.workers import Unreadable
from runner.prediction.recognizer import Recognizer
from runner.prediction.records import Segment
from runner.prediction.settings import check_filters, windows_of

_CLASSIFIER_WINDOWS = Windows(3)  # a classifier has no examples that windows could suit
_BATCH = 128  # windows


def timeline(
    recognizer: Recognizer,
    video: FilePath | Iterable[FilePath],
    window: float | None = None,
    *,
    min_length: float = 0,
    threshold: float = 0,
) -> list[Segment]:
    """The events in a video, or in several, in order of time. Background gives none.

    A video or a part of one that can't be read gives a segment with an `error`.

    Args:
        video: a file, a folder of them, or a list of these.
        window: the seconds that are judged at once. By default they suit the examples' lengths.
        min_length: leaves out events shorter than this, in seconds.
        threshold: leaves out events whose probability is lower than this.
    """
    return watch(
        recognizer, recognizer.find_videos(video), window, min_length=min_length, threshold=threshold
    )


def watch(
    recognizer: Recognizer,
    videos: Sequence[Clip],
    window: float | None = None,
    *,
    min_length: float = 0,
    threshold: float = 0,
) -> list[Segment]:
    """`timeline` of videos that `recognizer.find_videos` has found."""
    check_filters(min_length, threshold)
    windows, segments = windows_of(window), []
    videos = list({video.name: video for video in videos}.values())  # or its events would count twice
    for video, duration in zip(videos, durations(videos, recognizer.embedder.decoding), strict=True):
        if isinstance(duration, Unreadable):
            segments.append(Segment(video.name, recognizer.name, error=duration.cause))
            continue
        detector = recognizer.taught.detector(windows) if recognizer.taught else None
        spans = (detector.windows if detector else windows or _CLASSIFIER_WINDOWS).spans(duration)
        events, gaps = _find(recognizer, detector, video, spans, duration)
        found = [
            Segment(video.name, recognizer.name, _ms(start), _ms(end), label, round(probability, 4))
            for start, end, label, probability in events
            if end - start >= min_length and probability >= threshold
        ]
        segments += sorted([*found, *gaps], key=lambda segment: segment.start or 0)
    return segments


def _find(
    recognizer: Recognizer, detector: EventDetector | None, video: Clip, spans: list[Span], duration: float
) -> tuple[list[Event], list[Segment]]:
    """The events in each run of windows that can be read, and the stretches that can't."""
    # Each window answers for the time nearest to its middle.
    edges = [0, *((earlier[1] + later[0]) / 2 for earlier, later in pairwise(spans)), duration]
    events: list[Event] = []
    gaps, stop = [], 0
    stream = recognizer.embedder.stream(replace(video, start=start, end=end) for start, end in spans)
    for cause, run in groupby(stream, lambda one: one.cause if isinstance(one, Unreadable) else None):
        if cause is not None:
            first, stop = stop, stop + sum(1 for _ in run)
            gaps.append(
                Segment(video.name, recognizer.name, _ms(edges[first]), _ms(edges[stop]), error=cause)
            )
            continue
        readable = (one for one in run if not isinstance(one, Unreadable))
        batches = map(stack, batched(readable, _BATCH))
        scores = torch.cat([detector.score(batch) if detector else parts(batch)[0] for batch in batches])
        first, stop = stop, stop + len(scores)
        own = spans[first:stop]
        found = (
            detector.events(scores, own) if detector else events_from_logits(scores, own, recognizer.classes)
        )
        moved = {own[0][0]: edges[first], own[-1][1]: edges[stop]}
        events += [e._replace(start=moved.get(e.start, e.start), end=moved.get(e.end, e.end)) for e in found]
    if detector and detector.from_clips:
        events = _labelled_as_clips(recognizer, video, events, detector.windows)
    return events, gaps


def _labelled_as_clips(
    recognizer: Recognizer, video: Clip, events: list[Event], windows: Windows
) -> list[Event]:
    """Where the examples are trimmed clips, each event is cut out and labelled as `predict` would."""
    assert recognizer.taught
    spans = (naming.middle(event, 2 * recognizer.taught.usual_length, windows.step / 2) for event in events)
    rows = recognizer.label_clips([replace(video, start=start, end=end) for start, end in spans])
    verdicts = [
        (
            (row.label if (row.novelty or 0) > naming.NOVEL else row.closest) or event.label,
            row.probability or event.probability,
        )
        for row, event in zip(rows, events, strict=True)
    ]
    return naming.relabelled(events, verdicts, recognizer.unknown_label)


def _ms(seconds: float) -> float:
    """Rounded down to a millisecond, so that no event ends after its video."""
    return math.floor(1000 * seconds + 1e-6) / 1000
