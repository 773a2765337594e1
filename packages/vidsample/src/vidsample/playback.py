"""A video as it plays: each frame with its time on screen, and the gaps in which there is none."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from vidsample.arguments import Pixels, Region, Size
from vidsample.errors import Unreadable
from vidsample.opening import Reader
from vidsample.timeline import Timeline, longest_hold
from vidsample.windows import Indices

_JITTER = 0.004  # seconds; a frame that is no later than this counts as on time


@dataclass(frozen=True)
class Gap:
    """A stretch of a video that has no usable frames, in seconds from the first frame, and why."""

    start: float
    end: float
    cause: str


class Shown(NamedTuple):
    """A decoded frame, in its reader's own form, and the seconds in which it is on screen."""

    picture: Any
    start: float
    end: float


@dataclass(frozen=True)
class Grid:
    """The instants k / `fps` from `start` up to `end` seconds, which are called steps."""

    fps: float
    start: float = 0
    end: float = math.inf

    def step_from(self, time: float) -> int:
        """The first step at or after `time`."""
        return max(math.ceil((time - self._slack) * self.fps), 0)

    def frames(self, timeline: Timeline) -> tuple[Indices, np.ndarray]:
        """The frames that some step shows, and the seconds at which each gives way to the next."""
        ends = np.append(timeline.times[1:], timeline.end)
        steps_before = np.ceil((ends - self._slack) * self.fps).clip(1)  # `step_from` each end
        first, stop = self.step_from(self.start), max(self.step_from(min(self.end, timeline.end)), 1)
        indices = np.flatnonzero(np.diff(steps_before.clip(first, max(first, stop)), prepend=first))
        ends[steps_before == steps_before[-1]] = timeline.end  # the last step lasts until the video ends
        return indices, ends[indices]

    @property
    def _slack(self) -> float:
        return min(_JITTER, 0.25 / self.fps)


class Player(Protocol):
    """What a `FrameStream` needs of each kind of source."""

    size: Size  # as displayed
    duration: float | None  # as expected before playing

    def play(self, grid: Grid) -> Iterator[Shown | Gap]:
        """In time order, at least the frames and gaps that cover the grid's steps."""

    def scaler(self, region: Region, size: Size) -> Callable[[Any], Pixels]:
        """A function from a picture to its `region`, upright and resized: uint8 RGB (H, W, 3)."""

    def close(self) -> None: ...


class ImagePlayer:
    """Plays a folder of frames, a TIFF stack or an array. An image that can't be read is a lost frame."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self.size, self.scaler, self.close = reader.size, reader.scaler, reader.close
        self.duration: float | None = reader.timeline.end

    def play(self, grid: Grid) -> Iterator[Shown | Gap]:
        timeline = self._reader.timeline
        # Start early enough to have a frame in hand, should the first ones be lost.
        hold = longest_hold(timeline.fps)
        indices, ends = Grid(grid.fps, max(grid.start - hold, 0), grid.end).frames(timeline)
        last: Shown | None = None
        lost: Gap | None = None
        for index, end, picture in zip(indices, ends, self._pictures(indices), strict=True):
            start = float(timeline.times[index])
            if isinstance(picture, Unreadable):
                lost = Gap(lost.start if lost else start, float(end), lost.cause if lost else str(picture))
                continue
            if lost:
                yield _bridged(last, lost, hold)
            last, lost = Shown(picture, start, float(end)), None
            yield last
        if lost:
            yield _bridged(last, lost, hold)

    def _pictures(self, indices: Indices) -> Iterator[Any]:
        """For each index its picture, or its error."""
        done = 0
        while done < len(indices):
            try:
                for picture in self._reader.frames(indices[done:]):
                    done += 1
                    yield picture
            except Unreadable as error:
                done += 1
                yield error


def _bridged(last: Shown | None, lost: Gap, hold: float) -> Shown | Gap:
    """The last good frame stands in for a few lost ones."""
    return Shown(last.picture, lost.start, lost.end) if last and lost.end - last.start <= hold else lost
