"""When each frame is on screen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from vidsample.errors import Unreadable

if TYPE_CHECKING:
    import av

DEFAULT_FPS = 25  # FFmpeg's, for streams that give no rate
MAX_REORDERING = 16  # frames; AVI timestamps come in decoding order
_MAX_HOLD = 1.5  # seconds that a frame may stand in for missing ones; cameras slow to 1 fps in the dark
_MAX_HOLD_FRAMES = 3  # the same for a time-lapse
_TOLERANCE = 1e-6  # seconds; 0.3 and 3 * 0.1 are the same instant


@dataclass(frozen=True)
class VideoInfo:
    """A video's frame count, displayed size and frame rate. If the rate varies, `fps` is its mean."""

    num_frames: int
    width: int
    height: int
    fps: float

    @property
    def duration(self) -> float:
        """The length in seconds."""
        return self.num_frames / self.fps


@dataclass(frozen=True)
class Timeline:
    times: NDArray[np.float64]  # of each frame, in seconds from the first
    fps: float

    @classmethod
    def constant(cls, num_frames: int, fps: float) -> Self:
        return cls(np.arange(num_frames) / fps, float(fps))

    @classmethod
    def of(cls, stream: "av.VideoStream", pts: Sequence[int] | NDArray[np.int64], last_duration: int) -> Self:
        """From each frame's timestamp, or from the stated rate if the clock stands still or restarts."""
        stated_fps = float(stream.guessed_rate or DEFAULT_FPS)
        tick = float(stream.time_base or 0)
        times = (np.sort(pts) - np.min(pts)) * tick
        if times[-1] == 0 or -np.diff(pts).min() * tick * stated_fps > MAX_REORDERING:
            return cls.constant(len(pts), stated_fps)
        duration = float(times[-1]) + (max(last_duration, 0) * tick or 1 / stated_fps)
        # Rounded timestamps and a single placeholder packet don't make a rate variable.
        is_constant = abs(duration * stated_fps - len(times)) < 1.5
        return cls(times, stated_fps if is_constant else len(times) / duration)

    def __len__(self) -> int:
        return len(self.times)

    @property
    def end(self) -> float:
        """The seconds at which the last frame leaves the screen."""
        return len(self) / self.fps

    def between(self, start: float | None, end: float | None) -> range:
        """The frames that are on screen at any time from `start` up to, but not including, `end`."""
        start = start or 0.0
        if not start >= 0 or not (end is None or end > start):
            raise ValueError(f"start and end must satisfy 0 <= start < end, got {start} and {end}")
        duration = self.end
        if start >= duration:
            raise Unreadable(f"start is {start:g} s, but the video lasts {duration:g} s")
        first = int(np.searchsorted(self.times, start + _TOLERANCE)) - 1
        if end is None or end >= duration:
            return range(first, len(self))
        return range(first, max(int(np.searchsorted(self.times, end - _TOLERANCE)), first + 1))


def longest_hold(fps: float) -> float:
    """The seconds that a frame may stay on screen, in a video of that rate, before the time is a gap."""
    return max(_MAX_HOLD, _MAX_HOLD_FRAMES / fps)
