"""Measuring from the examples how small the subject is. Workers run this, so it imports no torch."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

import vidsample
from motionexcite.following.change import SIDE
from motionexcite.following.follower import WHOLE, Box
from motionexcite.following.zoom import choose_zoom, subject_sizes
from motionexcite.streams.presets import FPS
from runner.datasets.clips import Clip
from runner.datasets.digests import is_unchanged
from runner.datasets.memo import recall, remember
from runner.datasets.worker_process import still_working
from runner.datasets.workers import Unreadable, decode_each
from runner.files import digest

if TYPE_CHECKING:
    from runner.params import Decoding

Span = tuple[float, float]
_MOST_LOOKS = 24  # at examples, however many there are
_SHORTEST, _LONGEST = 1.0, 3.0  # seconds of a look; a point event has no length of its own


def measure_zoom(
    examples: Sequence[tuple[Clip, Sequence[Span]]],
    regions: Sequence[Box],
    decoding: "Decoding",
    version: int,
) -> float:
    """The side of a box that suits the subject in the given seconds of each video, or 1 if it is large.

    Each of `regions` is a picture of its own. Without any, a clip's own region is. `version` is that of the
    reading, by which the measurements are remembered.
    """
    marked = sorted({(clip.digest, *span): clip for clip, spans in examples for span in spans}.items())
    rows = np.linspace(0, len(marked) - 1, min(len(marked), _MOST_LOOKS)).round().astype(int)
    looks = {}
    for (_, start, end), clip in (marked[row] for row in rows):
        look = (
            max(start - max(_SHORTEST - (end - start), 0) / 2, 0),
            min(max(end - start, _SHORTEST), _LONGEST),
        )
        job = (clip.path, *look, list(regions or [clip.region or WHOLE]))
        looks[digest("subject sizes", version, clip.digest or str(clip.path), job[1:])] = clip, job
    found = recall(looks)
    new = [key for key in looks if key not in found]
    jobs = [looks[key][1] for key in new]
    for key, sizes in zip(new, decode_each(_sizes, jobs, timeout=decoding.timeout), strict=True):
        if not isinstance(sizes, Unreadable):  # watching the video will name its fault
            found[key] = sizes
            if looks[key][0].digest and is_unchanged(looks[key][0]):
                remember(key, sizes)
    return choose_zoom(size for sizes in found.values() for size in sizes)


def _sizes(job: tuple[Path, float, float, list[Box]]) -> list[float]:
    path, start, length, regions = job
    options = {"start": start, "end": start + length, "heartbeat": still_working}
    items = vidsample.read_stream(path, FPS, (SIDE, SIDE), regions=regions, **options)  # type: ignore[arg-type]
    batches = (item for item in items if isinstance(item, vidsample.FrameBatch))
    return [size for batch in batches for frames in batch.frames for size in subject_sizes(frames)]
