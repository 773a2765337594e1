"""Watching the time that is to be learned from, and finding out what of it can't be read."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from runner.annotations.intervals import Interval, union
from runner.annotations.record import Unreadable
from runner.datasets import workers
from runner.datasets.probing import durations, find_gaps
from runner.errors import listing
from runner.models.streaming import CHUNK_SECONDS
from runner.notes import Note
from runner.prediction.extractor import FeatureExtractor
from runner.prediction.settings import Selection
from runner.prediction.support import TEST_PART, Marked
from runner.prediction.takes import Take
from runner.prediction.threads import Advance, Threads, stepwise
from runner.progress import progress_bar, say

_CONTEXT_SECONDS = 11  # that the detector may read on either side of the time that it learns from
_PART_SECONDS = 10 * CHUNK_SECONDS  # that one thread watches at a time


class _Part(NamedTuple):
    number: int  # of the video
    take: Take  # any of the video's, since one pass watches them all
    start: float
    end: float


def readable(marked: Sequence[Marked], extractor: FeatureExtractor) -> list[Marked]:
    """The videos that open, each record with its duration. The others are refused, or skipped and named."""
    found, causes = [], {}
    for one, seconds in zip(marked, durations([m.video for m in marked], extractor.decoding), strict=True):
        if isinstance(seconds, workers.Unreadable):
            causes[one.video.name] = seconds.cause
        else:
            found.append(Marked(one.video, replace(one.record, duration=seconds)))
    workers.refuse_unreadable(causes, extractor.decoding)
    if causes:
        say(Note("unreadable", f"Unreadable support videos left out: {len(causes)}{listing(causes)}"))
    return found


def watch_takes(
    by_video: Sequence[Sequence[Take]], selection: Selection, extractor: FeatureExtractor, *, streams: bool
) -> list[Take]:
    """The takes, each with its gaps in its record. With `streams`, their features are cached on the way."""
    gaps = (
        _gaps_in_streams(by_video, selection, extractor) if streams else _gaps_in_files(by_video, extractor)
    )
    takes = [_with_gaps(take, own) for takes, own in zip(by_video, gaps, strict=True) for take in takes]
    causes = {
        f"{take.video.name}, {one.start:g} to {min(one.end, take.duration):g} s": one.cause
        for take in takes
        for one in take.record.unreadable
        if one.cause != TEST_PART and one.start < take.duration
    }
    if causes:
        say(Note("unreadable-time", f"Time that can't be watched, and so isn't learned:{listing(causes)}"))
    return takes


def _gaps_in_streams(
    by_video: Sequence[Sequence[Take]], selection: Selection, extractor: FeatureExtractor
) -> list[list[Unreadable]]:
    parts = [_Part(n, own[0], *span) for n, own in enumerate(by_video) for span in _spans(own, selection)]
    gaps: list[list[Unreadable]] = [[] for _ in by_video]
    seconds = sum(part.end - part.start for part in parts)
    with (
        progress_bar("Watching the examples, seconds", seconds) as advance,
        Threads(extractor.on_each_device(), len(parts)) as threads,
    ):
        for part, found in threads.map(
            _watch, parts, lambda one, share: advance(share * (one.end - one.start))
        ):
            gaps[part.number] += found
    return gaps


def _gaps_in_files(by_video: Sequence[Sequence[Take]], extractor: FeatureExtractor) -> list[list[Unreadable]]:
    return [
        [Unreadable(cause=gaps.cause)]
        if isinstance(gaps, workers.Unreadable)
        else [Unreadable(gap.start, gap.end, gap.cause) for gap in gaps]
        for gaps in find_gaps([takes[0].video for takes in by_video], extractor.decoding)
    ]


def _spans(takes: Sequence[Take], selection: Selection) -> Iterator[Interval]:
    """The time to watch in one video, in pieces that share no chunk of the cache."""
    splits = [selection.split(take.record, take.marked_as) for take in takes]
    known = [span for time in splits for span in (*time.watched, *((m.start, m.start) for m in time.marks))]
    widened = ((max(start - _CONTEXT_SECONDS, 0), end + _CONTEXT_SECONDS) for start, end in known)
    for first, stop in union(
        (start // CHUNK_SECONDS, math.ceil(end / CHUNK_SECONDS)) for start, end in widened
    ):
        end = min(stop * CHUNK_SECONDS, takes[0].duration)
        for start in range(int(first) * CHUNK_SECONDS, math.ceil(end), _PART_SECONDS):
            yield start, min(start + _PART_SECONDS, end)


def _watch(extractor: FeatureExtractor, part: _Part, advance: Advance) -> list[Unreadable]:
    _, take, start, end = part
    found = extractor.watch(take.video, stepwise(advance, start, end), take.subjects, start=start, end=end)
    if found.duration is not None and found.duration < end - extractor.watcher.step:
        return [*found.unreadable, Unreadable(found.duration, cause="it has no frames here")]
    return list(found.unreadable)


def _with_gaps(take: Take, gaps: Sequence[Unreadable]) -> Take:
    own = [replace(gap, subject=take.marked_as or "") for gap in gaps if gap.subject in ("", take.stream)]
    return replace(take, record=replace(take.record, unreadable=[*take.record.unreadable, *own]))
