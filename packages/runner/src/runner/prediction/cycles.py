"""Counting the cycles of a repeated movement in a stretch of a video, and in the events of a cyclic class."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch

from fewshot.repetitions.counting import cycle_progress, find_repetitions
from motionexcite.descriptors.cycles import describe_cycles
from motionexcite.streams.flow import SIDE
from runner.annotations.record import Event
from runner.datasets.clips import Clip, grouped
from runner.datasets.digests import is_unchanged
from runner.datasets.probing import probe_clips
from runner.datasets.workers import Unreadable, decode_stream
from runner.files import Cache
from runner.models.streaming_frames import WHOLE, Crops, Cutting, Gap, Pass, run_pass
from runner.params import Decoding

VERSION = 1  # rises with any change to the counts, so that cached ones are not used
_USUAL_FPS = 30
_BATCH = 300  # frames that are described together
_BLOCK, _CONTEXT = 1800, 450  # frames that are counted together, and those that are seen on each side of them
_CHECKED_EXAMPLES, _CHECKED_SECONDS = 3, 12  # of a class, to tell whether it is cyclic


class Cycles(NamedTuple):
    """The share of a cycle that passes in each frame from `start` seconds on; NaN where nothing repeats."""

    start: float
    fps: float
    progress: np.ndarray


def counting_rate(fps: float) -> float:
    """The frames a second that are looked at: every frame, or every n-th of a fast camera's.

    Any other rate would drop a frame now and then, and that rhythm would be counted.
    """
    return fps / max(1, round(fps / _USUAL_FPS))


def watch_cycles(clip: Clip, decoding: Decoding, *, throughout: bool) -> Iterator[Cycles | Gap | Unreadable]:
    """Each run of frames in the clip's stretch and region, and the gaps between them, in order of time.

    `throughout` says that all of the stretch repeats, so that only its cycles are to be found.
    """
    (info,) = probe_clips([clip], decoding)
    if isinstance(info, Unreadable):
        yield info
        return
    cutting = Cutting(counting_rate(info.fps), SIDE, _BATCH, {"": clip.region or WHOLE})
    items = decode_stream(
        run_pass, Pass(clip.path, cutting, clip.start or 0, clip.end), timeout=decoding.timeout
    )
    for has_frames, run in groupby(items, lambda item: isinstance(item, Crops)):
        if has_frames:
            yield _cycles((item for item in run if isinstance(item, Crops)), cutting.fps, throughout)
        else:
            yield from (item for item in run if isinstance(item, Gap | Unreadable))


def count_cycles(clip: Clip, decoding: Decoding) -> int | None:
    """The cycles in a stretch that repeats throughout, or None if a part of it can't be read."""
    return _cached("count", clip, decoding, True, lambda run: round(float(np.nansum(run.progress))))


def cyclic_classes(examples: Iterable[Clip], decoding: Decoding) -> list[str]:
    """The labels of which most examples repeat, as walking and waving do. The longest examples decide."""
    by_label = grouped((clip for clip in examples if _seconds(clip)), lambda clip: clip.label)
    return sorted(label for label, clips in by_label.items() if _most_repeat(clips, decoding))


def with_cycles(
    events: Sequence[Event], video: Clip, cyclic: Collection[str], decoding: Decoding
) -> list[Event]:
    """The events of `video`, where those of the `cyclic` classes have their number of cycles."""
    return [
        replace(event, cycles=count_cycles(replace(video, start=event.start, end=event.end), decoding))
        if event.label in cyclic and event.cycles is None and not event.is_point
        else event
        for event in events
    ]


def _most_repeat(examples: Sequence[Clip], decoding: Decoding) -> bool:
    """Checks the longest examples, until most of them agree."""
    longest = sorted(examples, key=lambda clip: (-_seconds(clip), clip.key))[:_CHECKED_EXAMPLES]
    votes: Counter[bool] = Counter()
    for clip in longest:
        end = min(clip.end or math.inf, (clip.start or 0) + _CHECKED_SECONDS)
        votes[bool(_cached("repeats", replace(clip, end=end), decoding, False, _mostly_repeats))] += 1
        if max(votes.values()) > len(longest) / 2:
            break
    return votes[True] > votes[False]


def _mostly_repeats(run: Cycles) -> int:
    found = sum(one.end - one.start for one in find_repetitions(run.progress, run.fps))
    return int(found > len(run.progress) / run.fps / 2)


def _cached(
    question: str, clip: Clip, decoding: Decoding, throughout: bool, answer: Callable[[Cycles], int]
) -> int | None:
    """`answer` of the clip's cycles, through the cache; or None if a part of the clip can't be read."""
    cache = Cache("cycles", VERSION, question)
    if clip.digest and (stored := cache.read(clip.key)):
        return int(stored)
    runs = list(watch_cycles(clip, decoding, throughout=throughout))
    if len(runs) != 1 or not isinstance(runs[0], Cycles):
        return None
    result = answer(runs[0])
    if clip.digest and is_unchanged(clip):
        cache.write(clip.key, str(result).encode())
    return result


def _cycles(batches: Iterable[Crops], fps: float, throughout: bool) -> Cycles:
    """Counts consecutive frames a block at a time, so that only a block's descriptors are held."""
    first = None
    last_frame = np.empty((0, SIDE, SIDE, 3), np.uint8)
    held: list[np.ndarray] = []  # each descriptor's rows, of which the first `settled` are counted already
    settled, blocks = 0, [np.empty(0)]

    def count() -> np.ndarray:
        *motion, pose = held
        return cycle_progress(motion, pose, fps, throughout=throughout)

    for batch in batches:
        first = batch.first if first is None else first
        frames, last_frame = np.concatenate([last_frame, batch.frames]), batch.frames[-1:]
        if len(frames) > 1:
            new = [part.numpy() for part in describe_cycles(torch.from_numpy(frames))]
            held = [np.concatenate(pair) for pair in zip(held, new, strict=True)] if held else new
        if held and len(held[0]) >= settled + _BLOCK + _CONTEXT:
            blocks.append(count()[settled:-_CONTEXT])
            held, settled = [part[-2 * _CONTEXT :] for part in held], _CONTEXT
    if held:
        blocks.append(count()[settled:])
    return Cycles((first or 0) / fps, fps, np.concatenate(blocks))


def _seconds(clip: Clip) -> float:
    return (math.inf if clip.end is None else clip.end) - (clip.start or 0)
