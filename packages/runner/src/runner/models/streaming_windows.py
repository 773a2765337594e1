"""A stream from a clip backbone: each window of a recording is embedded as a clip of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import NamedTuple

import vidsample
from fewshot import Features
from fewshot.features import stack
from runner.batching import batched
from runner.datasets.clips import Clip
from runner.datasets.probing import find_gaps
from runner.datasets.workers import Unreadable
from runner.models.embedding import Embedder
from runner.models.streaming_frames import Gap

Span = tuple[float, float]
_BATCH = 128  # windows


class WindowChunk(NamedTuple):
    """Consecutive windows, which answer for `start` to `end` seconds, with a row of `features` for each."""

    subject: str
    start: float
    end: float
    spans: list[Span]
    features: Features


def window_stream(
    embedder: Embedder, video: Clip, spans: Sequence[Span], subject: str = ""
) -> Iterator[WindowChunk | Gap]:
    """The features of `spans`, the windows that cover a video in time order, and the video's gaps.

    The items cover all of the video's time. Each window answers for the time nearest to its middle, and one
    whose middle lies in a gap is left out. `video.region` says where the subject is.

    Raises:
        vidsample.VideoError: if the video can't be opened.
    """
    (gaps,) = find_gaps([video], embedder.decoding)
    if isinstance(gaps, Unreadable):
        raise vidsample.VideoError(video.path, gaps.cause)
    start = 0.0
    for gap in [*gaps, None]:
        end = gap.start if gap else spans[-1][1]
        if end > start:
            inside = [(max(a, start), min(b, end)) for a, b in spans if start <= (a + b) / 2 < end]
            yield from _embedded(embedder, video, inside or [(start, end)], (start, end), subject)
        if gap:
            yield Gap(subject, gap.start, gap.end, gap.cause)
            start = gap.end


def _embedded(
    embedder: Embedder, video: Clip, spans: list[Span], stretch: Span, subject: str
) -> Iterator[WindowChunk | Gap]:
    edges = [stretch[0], *((earlier[1] + later[0]) / 2 for earlier, later in pairwise(spans)), stretch[1]]
    outcomes = embedder.stream(replace(video, start=start, end=end) for start, end in spans)
    stop = 0
    for cause, run in groupby(outcomes, lambda one: one.cause if isinstance(one, Unreadable) else None):
        if cause is not None:
            first, stop = stop, stop + sum(1 for _ in run)
            yield Gap(subject, edges[first], edges[stop], cause)
            continue
        for batch in batched((one for one in run if not isinstance(one, Unreadable)), _BATCH):
            first, stop = stop, stop + len(batch)
            yield WindowChunk(subject, edges[first], edges[stop], spans[first:stop], stack(batch))
