"""Functions that make one pass over a video: for its frames in batches, or for its gaps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vidsample.arguments import Fit, Pixels, Region, Size, Source
from vidsample.live import Live
from vidsample.playback import Gap
from vidsample.steps import Step
from vidsample.stream import FrameStream

_CHECK_FPS = 10  # at which `find_gaps` looks


@dataclass(frozen=True)
class FrameBatch:
    """Consecutive steps, from step `index` on, that cover `start` to `end` seconds.

    `frames` holds uint8 RGB (T, H, W, 3) for each region.
    """

    index: int
    start: float
    end: float
    frames: tuple[Pixels, ...]


def read_stream(
    source: Source | Live,
    fps: float,
    size: Size | int | None = None,
    *,
    regions: Sequence[Region | None] = (None,),
    fit: Fit = "stretch",
    batch: int = 32,
    **options: Any,
) -> Iterator[FrameBatch | Gap]:
    """Read a video in one pass, at `fps` frames a second, in batches of at most `batch` frames.

    Each of `regions` is cut from every frame; None is the whole picture. `size` and `fit` are as for a
    `View`. `options` are those of `FrameStream`, such as `start` and `end`. No batch spans a `Gap`.
    """
    if batch < 1 or not regions:
        raise ValueError(f"batch must be at least 1, and regions not empty; got {batch} and {regions}")
    steps: list[Step] = []
    frames: list[list[Pixels]] = []

    def full_batch() -> FrameBatch:
        arrays = tuple(np.stack(region) for region in zip(*frames, strict=True))
        result = FrameBatch(steps[0].index, steps[0].start, steps[-1].end, arrays)
        steps.clear()
        frames.clear()
        return result

    with FrameStream(source, fps, **options) as stream:
        for item in stream:
            if isinstance(item, Step):
                frames.append([stream.pixels(item, size, fit=fit, region=region) for region in regions])
                steps.append(replace(item, picture=None))  # a decoded frame is large
            if steps and (len(steps) == batch or isinstance(item, Gap)):
                yield full_batch()
            if isinstance(item, Gap):
                yield item
        if steps:
            yield full_batch()


def find_gaps(source: Source, **options: Any) -> list[Gap]:
    """Decode a video, and return its stretches with no usable frames. `options` are `FrameStream`'s."""
    with FrameStream(source, _CHECK_FPS, **options) as stream:
        return [item for item in stream if isinstance(item, Gap)]
