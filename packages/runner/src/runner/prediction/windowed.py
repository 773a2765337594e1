"""Finding events with a clip backbone, which takes each window of a recording for a clip of its own."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import torch

import fewshot
from fewshot.events import naming
from fewshot.events.detector import EventDetector, events_from_logits
from fewshot.events.windows import Windows
from fewshot.features import parts
from runner.datasets.clips import Clip
from runner.models.embedding import Embedder
from runner.models.streaming import Gap
from runner.models.streaming_windows import WindowChunk, window_stream
from runner.prediction.extractor import Progress
from runner.prediction.labeller import Labeller

_CLIP_GRID = 0.25  # seconds; a stream's events are cut on it, so that cached features outlast a small shift


def find_in_windows(
    embedder: Embedder,
    detector: EventDetector | None,
    windows: Windows,
    video: Clip,
    duration: float,
    progress: Progress | None,
) -> Iterator[fewshot.Event | Gap]:
    """The events and gaps in the video's region. With no `detector`, features are a classifier's logits."""

    def events_in(chunks: Iterable[WindowChunk]) -> Iterator[fewshot.Event]:
        scores, spans, edges = [], [], []
        for chunk in chunks:
            scores.append(detector.score(chunk.features) if detector else parts(chunk.features)[0])
            spans += chunk.spans
            edges += [chunk.start, duration if chunk.end >= duration - windows.step else chunk.end]
            if progress:
                progress(chunk.end, duration)
        if detector:
            events = detector.events(torch.cat(scores), spans)
        else:
            events = events_from_logits(torch.cat(scores), spans, embedder.record.classes)
        moved = {spans[0][0]: edges[0], spans[-1][1]: edges[-1]}  # the outer windows answer up to the edges
        return (e._replace(start=moved.get(e.start, e.start), end=moved.get(e.end, e.end)) for e in events)

    for kind, run in groupby(window_stream(embedder, video, windows.spans(duration)), type):
        if kind is Gap:
            yield from (item for item in run if isinstance(item, Gap))
        else:
            yield from events_in(item for item in run if isinstance(item, WindowChunk))


def labelled_as_clips(
    events: Sequence[fewshot.Event],
    video: Clip,
    labeller: Labeller,
    windows: Windows,
    usual_length: float,
    unknown: str | None,
) -> list[fewshot.Event]:
    """Where the examples are trimmed clips, each event is cut out and labelled as `predict` would."""
    grid = _CLIP_GRID if windows.is_stream else windows.step / 2
    spans = (naming.middle(event, 2 * usual_length, grid) for event in events)
    rows = labeller.label_clips([replace(video, start=start, end=end) for start, end in spans])
    verdicts = []
    for event, row in zip(events, rows, strict=True):
        label = unknown if unknown and (row.novelty or 0) > naming.NOVEL else row.closest
        verdicts.append((label or event.label, row.probability or event.probability))
    return naming.relabelled(events, verdicts, unknown)
