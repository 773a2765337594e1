"""Decoding the frames that a model asks for, from clips of any kind."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

import vidsample
from runner.datasets.clips import Clip, Region
from runner.datasets.worker_process import still_working
from runner.datasets.workers import Unreadable, decode_each, kept_open

if TYPE_CHECKING:  # workers import this module, and start sooner without pydantic
    from runner.params import Decoding, Input

_PAIR_SECONDS = 1 / 15  # between the two frames of a pair: enough motion to see, and little enough to follow
_JOB_BYTES = 2**26  # of the frames that a worker decodes in one pass and hands over together


class Wanted(Protocol):
    """Which frames to take of a clip, as a backbone's `motionexcite.Frames` says it."""

    @property
    def count(self) -> int: ...
    @property
    def size(self) -> int: ...
    @property
    def sampling(self) -> str: ...
    @property
    def fit(self) -> vidsample.Fit: ...


@dataclass(frozen=True)
class _Request:
    """A `Wanted` that a worker can unpickle without importing torch."""

    count: int
    size: int
    sampling: str
    fit: vidsample.Fit


@dataclass(frozen=True)
class Decoded:
    """One clip's uint8 frames (T, size, size, 3) for each request."""

    frames: tuple[np.ndarray, ...]


def read_inputs(
    clips: Sequence[Clip], input: "Input", decoder: vidsample.Decoder = "pyav"
) -> Iterator[np.ndarray | vidsample.VideoError]:
    """The frames that `input` chooses of each clip, uint8 (T, size, size, 3), or why they can't be read."""

    def views(info: vidsample.VideoInfo) -> list[vidsample.View]:
        return [_view(input.sampling, input.frames, input.size, input.fit, info.fps)]

    for one in vidsample.read_clips([_stretch(clip, clip.path) for clip in clips], views, decoder=decoder):
        yield one if isinstance(one, vidsample.VideoError) else one[0]


def read_input(clip: Clip, input: "Input", decoder: vidsample.Decoder = "pyav") -> np.ndarray:
    """The same for one clip. It raises the `vidsample.VideoError`."""
    (frames,) = read_inputs([clip], input, decoder)
    if isinstance(frames, vidsample.VideoError):
        raise frames
    return frames


def read_source(
    source: vidsample.Source,
    wanted: Sequence[Wanted],
    decoder: vidsample.Decoder = "pyav",
    region: Region | None = None,
    fps: float | None = None,
) -> tuple[np.ndarray, ...]:
    """The frames for each of `wanted` from a whole video, read in this process. It may raise `VideoError`."""
    with vidsample.Video(source, decoder, fps=fps) as video:
        return next(video.read_windows([(None, None)], _views(wanted, video.info), region=region))


def decode_clips(
    clips: Sequence[Clip], wanted: Sequence[Wanted], decoding: "Decoding", workers: int | None = None
) -> Iterator[Decoded | Unreadable]:
    """The frames of each clip in turn, decoded ahead by worker processes within bounded memory.

    Neighbours in one file share a pass of the decoder, so overlapping windows should come in time order.
    """
    most = max(1, _JOB_BYTES // sum(3 * one.count * one.size**2 for one in wanted))
    runs = (list(run) for _, run in groupby(clips, lambda clip: (clip.path, clip.is_range)))
    jobs = [run[start : start + most] for run in runs for start in range(0, len(run), most)]
    requests = [_Request(one.count, one.size, one.sampling, one.fit) for one in wanted]
    read = partial(_read_job, wanted=requests, decoder=decoding.decoder)
    ahead = max(1, min(4, most // max(map(len, jobs), default=1)))
    outcomes = decode_each(read, jobs, timeout=decoding.timeout, workers=workers, ahead=ahead)
    for job, outcome in zip(jobs, outcomes, strict=True):
        yield from [outcome] * len(job) if isinstance(outcome, Unreadable) else outcome


def _read_job(
    clips: Sequence[Clip], wanted: Sequence[Wanted], decoder: vidsample.Decoder
) -> list[Decoded | Unreadable]:
    video = kept_open(_open, clips[0].path, decoder, clips[0].is_range)  # a long recording is indexed once
    stretches = [_stretch(clip, video) for clip in clips]
    return [
        Unreadable(frames.cause) if isinstance(frames, vidsample.VideoError) else Decoded(frames)
        for frames in vidsample.read_clips(stretches, partial(_views, wanted), decoder=decoder)
    ]


def _open(path: Path, decoder: vidsample.Decoder, repeat_lost: bool) -> vidsample.Video:
    return vidsample.Video(path, decoder, repeat_lost=repeat_lost, heartbeat=still_working)


def _stretch(clip: Clip, source: Path | vidsample.Video) -> vidsample.Clip:
    return vidsample.Clip(source, clip.start, clip.end, clip.region)


def _views(wanted: Sequence[Wanted], info: vidsample.VideoInfo) -> list[vidsample.View]:
    return [_view(one.sampling, one.count, one.size, one.fit, info.fps) for one in wanted]


def _view(sampling: str, count: int, size: int, fit: vidsample.Fit, fps: float) -> vidsample.View:
    if sampling == "pairs":
        pairs = vidsample.Pairs(count // 2, gap=max(1, round(fps * _PAIR_SECONDS)))
        return vidsample.View(pairs, (size, size), fit)
    samplers: dict[str, Callable[[int], vidsample.Sampler]] = {
        "tsn": vidsample.TSN,
        "frame_skip": vidsample.FrameSkip,
        "linspace": vidsample.Linspace,
    }
    return vidsample.View(samplers[sampling](count), (size, size), fit)
