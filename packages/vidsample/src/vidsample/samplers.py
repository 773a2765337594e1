"""Which frames of a video make a clip. Videos shorter than the clip repeat frames."""

import operator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from vidsample.limits import MAX_READ_FRAMES


class Sampler(Protocol):
    """Anything that picks frame indices from `range(num_frames)`."""

    def indices(self, num_frames: int, rng: np.random.Generator | None = None) -> list[int]:
        """Return the frames to take, in the order of the clip. With `rng`, the choice may be random."""


@dataclass(frozen=True)
class TSN:
    """One frame from each of `num_segments` equal segments, as in Temporal Segment Networks."""

    num_segments: int = 8

    def __post_init__(self) -> None:
        _check_clip_length("num_segments", self.num_segments)

    def indices(self, num_frames: int, rng: np.random.Generator | None = None) -> list[int]:
        """A random frame of each segment, or without `rng` its centre: 4 of 10 -> [1, 3, 6, 8]."""
        if rng is None:
            return _even_steps(num_frames, 2 * self.num_segments)[1::2]
        starts = np.array(_even_steps(num_frames, self.num_segments))
        lengths = np.diff(starts, append=num_frames)
        return (starts + rng.integers(np.maximum(lengths, 1))).tolist()


@dataclass(frozen=True)
class FrameSkip:
    """`length` frames at even steps from the first, as Lite-3DCNN takes them."""

    length: int = 20

    def __post_init__(self) -> None:
        _check_clip_length("length", self.length)

    def indices(self, num_frames: int, rng: np.random.Generator | None = None) -> list[int]:
        """Frame i is floor(i * num_frames / length): 4 of 10 -> [0, 2, 5, 7]. `rng` is not used."""
        return _even_steps(num_frames, self.length)


@dataclass(frozen=True)
class Linspace:
    """`length` evenly spaced frames from the second to the last but one, as TRX takes them for testing."""

    length: int = 8

    def __post_init__(self) -> None:
        _check_clip_length("length", self.length)

    def indices(self, num_frames: int, rng: np.random.Generator | None = None) -> list[int]:
        """4 of 10 -> [1, 3, 5, 8]. A video with few frames to spare is used whole. `rng` is not used."""
        margin = 1 if _checked_count(num_frames) - 3 >= self.length else 0
        return np.linspace(margin, num_frames - 1 - margin, self.length).astype(int).tolist()


@dataclass(frozen=True)
class Strided:
    """`length` frames, `stride` apart, as SlowFast and VideoMAE take them: their "16x4" is Strided(16, 4)."""

    length: int = 16
    stride: int = 4

    def __post_init__(self) -> None:
        _check_clip_length("length", self.length)
        _check_clip_length("stride", self.stride)

    def indices(self, num_frames: int, rng: np.random.Generator | None = None) -> list[int]:
        """From a random start, or without `rng` the middle: 3 of 10, with stride 2 -> [2, 4, 6].

        A video that is too short repeats its last frame, so that its motion keeps its speed.
        """
        last = _checked_count(num_frames) - 1
        room = max(last - (self.length - 1) * self.stride, 0)
        start = room // 2 if rng is None else int(rng.integers(room + 1))
        return [min(start + i * self.stride, last) for i in range(self.length)]


@dataclass(frozen=True)
class Pairs:
    """`count` evenly spaced frames, each followed by the one `gap` frames later, for optical flow."""

    count: int = 16
    gap: int = 2

    def __post_init__(self) -> None:
        _check_clip_length("count", self.count)
        _check_clip_length("gap", self.gap)

    def indices(self, num_frames: int, rng: np.random.Generator | None = None) -> list[int]:
        """A pair that would overhang the end moves back: 3 of 6, with gap 2 -> [0, 2, 2, 4, 3, 5]."""
        ends = [min(start + self.gap, num_frames - 1) for start in _even_steps(num_frames, self.count)]
        return [index for end in ends for index in (max(0, end - self.gap), end)]


def _even_steps(num_frames: int, count: int) -> list[int]:
    num_frames = _checked_count(num_frames)
    return [i * num_frames // count for i in range(count)]


def _checked_count(num_frames: int) -> int:
    if operator.index(num_frames) < 1:
        raise ValueError(f"num_frames must be at least 1, got {num_frames}")
    return int(num_frames)


def _check_clip_length(name: str, value: int) -> None:
    if not 1 <= operator.index(value) <= MAX_READ_FRAMES:
        raise ValueError(f"{name} must be from 1 to {MAX_READ_FRAMES:,}, got {value}")
