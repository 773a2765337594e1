"""The public reading interface."""

import operator
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray

from vidsample import limits
from vidsample.decord_reader import DecordReader
from vidsample.display import Display, Orientation, Pixels, Size
from vidsample.errors import blaming
from vidsample.pyav_reader import PyAVReader
from vidsample.render import Fit, Renderer, padded_area
from vidsample.samplers import Sampler
from vidsample.source import Source

Decoder = Literal["pyav", "decord"]
Indices = Sequence[int] | NDArray[np.integer]
FilePath = str | os.PathLike[str]


@dataclass(frozen=True)
class VideoInfo:
    """A video as it is displayed. If the frame rate varies, `fps` is its mean."""

    num_frames: int
    width: int
    height: int
    fps: float

    @property
    def duration(self) -> float:
        """In seconds."""
        return self.num_frames / self.fps


class Video:
    """A local video file, indexed once and read many times. Use it from one thread at a time."""

    def __init__(self, path: FilePath, decoder: Decoder = "pyav") -> None:
        _check_choice("decoder", decoder, get_args(Decoder))
        self.path = Path(path)
        self._is_closed = False
        with blaming(self.path):
            self._source = Source(self.path.absolute())  # FFmpeg takes "a:b.mp4" for a protocol
            try:
                self._index(decoder)
            except BaseException:
                self.close()
                raise

    def _index(self, decoder: Decoder) -> None:
        pyav = PyAVReader(self._source)
        (first_frame,) = pyav.frames([0])
        display = Display.of(self._source.stream, first_frame)
        height, width = display.size
        self.info = VideoInfo(len(pyav.timeline), width, height, pyav.timeline.fps)
        self._timeline = pyav.timeline
        self._reader: PyAVReader | DecordReader
        if decoder == "decord":
            self._reader = DecordReader(pyav, first_frame, display.orientation)
            self._orientation = Orientation()
        else:
            self._reader, self._orientation = pyav, display.orientation

    def read_frames(self, indices: Indices, size: Size | None = None, *, fit: Fit = "stretch") -> Pixels:
        """The frames at `indices`, which may be unsorted or repeated, as uint8 RGB (T, H, W, 3).

        `size` is (height, width), by default the displayed size. "stretch" fills it with the picture;
        "pad" keeps the picture's proportions and centres it between black bars.
        """
        if self._is_closed:
            raise ValueError(f"{self.path}: the video is closed")
        _check_choice("fit", fit, get_args(Fit))
        displayed = (self.info.height, self.info.width)
        size = displayed if size is None else _checked_size(size)
        with blaming(self.path):
            limits.check_read(len(indices), *size)
            slots = self._slots(indices)
            clip = np.zeros((len(indices), *size, 3), np.uint8)
            area = padded_area(clip, displayed) if fit == "pad" else clip
            render = Renderer((area.shape[1], area.shape[2]), self._orientation)
            wanted = sorted(slots)
            for index, frame in zip(wanted, self._reader.frames(wanted), strict=True):
                area[slots[index]] = render(frame)
        return clip

    def read_clip(
        self,
        sampler: Sampler,
        size: Size | None = None,
        rng: np.random.Generator | None = None,
        *,
        fit: Fit = "stretch",
        start: float | None = None,
        end: float | None = None,
    ) -> Pixels:
        """The frames that `sampler` picks among those on screen from `start` to `end`, in seconds."""
        span = self.between(start, end)
        return self.read_frames([span[i] for i in sampler.indices(len(span), rng)], size, fit=fit)

    def between(self, start: float | None = None, end: float | None = None) -> range:
        """The frames that are on screen from `start` up to `end`, in seconds."""
        with blaming(self.path):
            return self._timeline.between(start, end)

    def _slots(self, indices: Indices) -> dict[int, list[int]]:
        """For each wanted frame, its places in the clip."""
        slots = defaultdict(list)
        for slot, index in enumerate(map(operator.index, indices)):
            if not 0 <= index < self.info.num_frames:
                raise IndexError(f"{self.path}: frames run from 0 to {self.info.num_frames - 1}, got {index}")
            slots[index].append(slot)
        return slots

    def close(self) -> None:
        self._is_closed = True
        self._source.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()


def probe(path: FilePath) -> VideoInfo:
    """The frame count, size and rate of a video, as displayed."""
    with Video(path) as video:
        return video.info


def read_frames(
    path: FilePath,
    indices: Indices,
    size: Size | None = None,
    decoder: Decoder = "pyav",
    *,
    fit: Fit = "stretch",
) -> Pixels:
    """Open `path` for one call of `Video.read_frames`."""
    with Video(path, decoder) as video:
        return video.read_frames(indices, size, fit=fit)


def read_clip(
    path: FilePath,
    sampler: Sampler,
    size: Size | None = None,
    rng: np.random.Generator | None = None,
    decoder: Decoder = "pyav",
    *,
    fit: Fit = "stretch",
    start: float | None = None,
    end: float | None = None,
) -> Pixels:
    """Open `path` for one call of `Video.read_clip`."""
    with Video(path, decoder) as video:
        return video.read_clip(sampler, size, rng, fit=fit, start=start, end=end)


def _check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be {' or '.join(map(repr, choices))}, got {value!r}")


def _checked_size(size: Size) -> Size:
    if np.shape(size) != (2,) or min(size) < 1:
        raise ValueError(f"size must be (height, width), both at least 1, got {size!r}")
    return operator.index(size[0]), operator.index(size[1])
