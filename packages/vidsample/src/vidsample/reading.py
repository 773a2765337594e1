"""Functions that open a video, read from it and close it."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from vidsample.arguments import (
    Decoder,
    Fit,
    Pixels,
    Region,
    Size,
    Source,
    Span,
    View,
    check_range,
    check_region,
)
from vidsample.errors import VideoError
from vidsample.opening import name_of
from vidsample.samplers import Sampler
from vidsample.timeline import VideoInfo
from vidsample.video import Rng, Video

Result = tuple[Pixels, ...] | VideoError


@dataclass(frozen=True)
class Clip:
    """A stretch of a video: by default, all of it. `read_clips` checks and reads it.

    Attributes:
        source: Anything that `Video` opens, or an open `Video`, which is not indexed again and is left open.
        start: Seconds from the first frame.
        end: Seconds from the first frame; a frame that appears at `end` is left out.
        region: The part of the picture to keep: (left, top, right, bottom), each from 0 to 1.
    """

    source: Source | Video
    start: float | None = None
    end: float | None = None
    region: Region | None = None


def probe(path: Source) -> VideoInfo:
    """Return the frame count, displayed size, frame rate and duration of anything that `Video` opens."""
    with Video(path) as video:
        return video.info


def read_frames(
    path: Source,
    indices: Sequence[int] | NDArray[np.integer],
    size: Size | int | None = None,
    decoder: Decoder = "pyav",
    *,
    fit: Fit = "stretch",
    region: Region | None = None,
) -> Pixels:
    """Open `path` for one call of `Video.read_frames`, and return uint8 RGB frames (T, H, W, 3)."""
    with Video(path, decoder) as video:
        return video.read_frames(indices, size, fit=fit, region=region)


def read_clip(
    path: Source,
    sampler: Sampler,
    size: Size | int | None = None,
    rng: Rng = None,
    decoder: Decoder = "pyav",
    *,
    fit: Fit = "stretch",
    start: float | None = None,
    end: float | None = None,
    region: Region | None = None,
) -> Pixels:
    """Open `path` for one call of `Video.read_clip`, and return uint8 RGB frames (T, H, W, 3)."""
    with Video(path, decoder) as video:
        return video.read_clip(sampler, size, rng, fit=fit, start=start, end=end, region=region)


def read_clips(
    clips: Iterable[Clip],
    views: Sequence[View] | Callable[[VideoInfo], Sequence[View]],
    *,
    decoder: Decoder = "pyav",
    rng: Rng = None,
) -> Iterator[Result]:
    """Read many clips. Neighbours with one source and region share a pass of the decoder.

    Args:
        clips: Their ranges must pass `check_range`.
        views: What to take from every clip, or a function that says so from a video's `VideoInfo`.
        decoder: "pyav" or "decord".
        rng: A NumPy generator or a seed, with which a sampler may pick at random.

    Yields:
        For each clip in turn, a tuple with uint8 RGB frames (T, H, W, 3) for each view. A clip that can't
        be read gives its `VideoError` instead, so that the others are still read.
    """
    rng = None if rng is None else np.random.default_rng(rng)
    for _, group in groupby(clips, _source_key):
        neighbours = list(group)
        source = neighbours[0].source
        try:
            opened = nullcontext(source) if isinstance(source, Video) else Video(source, decoder)
        except VideoError as error:
            yield from [error] * len(neighbours)
            continue
        with opened as video:
            chosen = views(video.info) if callable(views) else views
            for region, run in groupby(neighbours, lambda clip: clip.region):
                yield from _read_spans(video, [_span(clip, video) for clip in run], chosen, region, rng)


def _source_key(clip: Clip) -> object:
    return name_of(clip.source) if isinstance(clip.source, str | os.PathLike) else id(clip.source)


def _span(clip: Clip, video: Video) -> Span | VideoError:
    try:
        if clip.region is not None:
            check_region(clip.region)
        return check_range(clip.start, clip.end, video.info.duration)
    except ValueError as error:
        return VideoError(video.path, str(error))


def _read_spans(
    video: Video, spans: Sequence[Span | VideoError], views: Sequence[View], region: Region | None, rng: Rng
) -> Iterator[Result]:
    """An error ends a pass, so a new one takes up the spans that follow."""
    windows: Iterator[tuple[Pixels, ...]] | None = None
    for number, span in enumerate(spans):
        if isinstance(span, VideoError):
            yield span
            continue
        try:
            if windows is None:
                rest = (span for span in spans[number:] if not isinstance(span, VideoError))
                windows = video.read_windows(rest, views, region=region, rng=rng)
            yield next(windows)
        except VideoError as error:
            windows = None
            yield error
