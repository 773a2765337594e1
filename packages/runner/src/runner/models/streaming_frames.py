"""Cutting each subject's pictures out of a video's frames. Workers run this, so it imports no torch."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, cast

import numpy as np

import vidsample
from motionexcite.following.change import SIDE
from motionexcite.following.follower import WHOLE, Box, Follower
from runner.datasets.worker_process import still_working
from vidsample.layout import within

UNTRACKED = "the tracks don't show this animal here"
Render = Callable[..., np.ndarray]  # (size, region=) -> that part of one frame, as uint8 RGB

_latest_index: dict[str, object] = {}  # by digest; a worker indexes a long video once, not for each part


class Gap(NamedTuple):
    """The seconds in which a subject can't be watched, and why."""

    subject: str
    start: float
    end: float
    cause: str


class Crops(NamedTuple):
    """A subject's pictures at consecutive steps, from step `first` until `end` seconds."""

    subject: str
    first: int
    end: float
    frames: np.ndarray  # uint8 (T, size, size, 3)
    before: np.ndarray | None  # if the box moves: each step's previous frame, cut out by this step's box


@dataclass(frozen=True)
class Cutting:
    """What to cut out of each frame, and how many steps to hand over at once."""

    fps: float
    size: int
    batch: int
    regions: Mapping[str, Box]  # by subject
    zoom: float = 1  # below 1, the side of a box that follows the subject within each region
    tracks: Mapping[str, np.ndarray] = field(default_factory=dict)  # by subject, a box or NaN for each step
    first: int = 0  # earlier steps only show the box where the subject is

    @property
    def subjects(self) -> list[str]:
        return [*self.regions, *self.tracks]


@dataclass(frozen=True)
class Pass:
    """One pass over a source. `start` and `end` are seconds, and the rest as for `vidsample.FrameStream`."""

    source: "vidsample.Source | vidsample.Live"
    cutting: Cutting
    start: float = 0
    end: float | None = None
    source_fps: float | None = None
    threads: int = 1
    digest: str = ""  # of the source's content, if it is a file


class Opened(NamedTuple):
    """The first item of a pass: the seconds that the video is expected to last."""

    duration: float | None


def run_pass(job: Pass) -> Iterator[Opened | Crops | Gap]:
    """Decodes the source. Each subject's items come in time order, and cover all of the time."""
    with vidsample.FrameStream(
        job.source,
        job.cutting.fps,
        start=job.start,
        end=job.end,
        source_fps=job.source_fps,
        threads=job.threads,
        heartbeat=still_working,
        index=_latest_index.pop(job.digest, None),
    ) as stream:
        if job.digest:
            _latest_index.clear()
            _latest_index[job.digest] = stream.index
        yield Opened(stream.duration)
        cutter = Cutter(job.cutting)
        for item in stream:
            if isinstance(item, vidsample.Gap):
                yield from cutter.flush()
                yield from (Gap(name, item.start, item.end, item.cause) for name in job.cutting.subjects)
            else:
                yield from cutter.add(item.index, item.end, partial(stream.pixels, item))
        yield from cutter.flush()


class _Step(NamedTuple):
    number: int
    end: float
    render: Render


class Cutter:
    """Takes frames step by step, and gives each subject's `Crops` in batches."""

    def __init__(self, cutting: Cutting) -> None:
        self._cutting = cutting
        self._croppers = [_Cropper(subject, cutting) for subject in cutting.subjects]

    def add(self, number: int, end: float, render: Render) -> Iterator[Crops | Gap]:
        """`render` gives parts of the frame of step `number`, which lasts until `end` seconds."""
        for cropper in self._croppers:
            yield from cropper.add(_Step(number, end, render))

    def flush(self) -> Iterator[Crops | Gap]:
        """What is held back. Call it at the end, and before a gap, after which all starts afresh."""
        croppers, self._croppers = self._croppers, Cutter(self._cutting)._croppers
        for cropper in croppers:
            yield from cropper.finish()


class _Cropper:
    """Cuts out one subject: by its track, by a box that follows it in its region, or by that region."""

    def __init__(self, subject: str, cutting: Cutting) -> None:
        self._subject, self._cutting = subject, cutting
        self._region, self._track = cutting.regions.get(subject, WHOLE), cutting.tracks.get(subject)
        self._follower = Follower(cutting.zoom, cutting.fps) if cutting.zoom < 1 else None
        self._waiting: deque[_Step] = deque()  # for the follower's boxes
        self._previous: tuple[_Step, Box, np.ndarray] | None = None  # a step, its box and its picture
        self._batch: list[tuple[int, float, np.ndarray, np.ndarray]] = []  # number, end, picture, before

    def add(self, step: _Step) -> Iterator[Crops | Gap]:
        self._waiting.append(step)
        if self._track is not None:
            is_seen = step.number < len(self._track) and not np.isnan(self._track[step.number, 0])
            return self._cut([cast(Box, tuple(self._track[step.number].tolist())) if is_seen else None])
        if self._follower:
            return self._cut(self._follower.push(step.render((SIDE, SIDE), region=self._region)))
        return self._cut([WHOLE])

    def finish(self) -> Iterator[Crops | Gap]:
        yield from self._cut(self._follower.finish() if self._follower else [])
        yield from self._hand_over()

    def _cut(self, boxes: Iterable[Box | None]) -> Iterator[Crops | Gap]:
        """Cuts each box out of the earliest step that waits."""
        size = (self._cutting.size, self._cutting.size)
        for box in boxes:
            step = self._waiting.popleft()
            if step.number < self._cutting.first:
                continue
            if box is None:
                self._previous = None
                yield from self._hand_over()
                yield Gap(self._subject, step.number / self._cutting.fps, step.end, UNTRACKED)
                continue
            region = self._region if box == WHOLE else _clipped(within(self._region, box))
            picture = step.render(size, region=region)
            earlier, earlier_box, before = self._previous or (step, box, picture)
            before = before if box == earlier_box else earlier.render(size, region=region)
            self._previous = step, box, picture
            self._batch.append((step.number, step.end, picture, before))
            if (step.number + 1) % self._cutting.batch == 0:
                yield from self._hand_over()

    def _hand_over(self) -> Iterator[Crops]:
        if self._batch:
            (numbers, ends, pictures, befores), self._batch = zip(*self._batch, strict=True), []
            is_moving = self._follower or self._track is not None
            yield Crops(
                self._subject,
                numbers[0],
                ends[-1],
                np.stack(pictures),
                np.stack(befores) if is_moving else None,
            )


def _clipped(box: Box) -> Box:
    """Rounding may push a box a hair past the picture's edge."""
    return box[0], box[1], min(box[2], 1), min(box[3], 1)
