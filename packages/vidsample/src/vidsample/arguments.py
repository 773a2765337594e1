"""The types of the arguments that all readers share, and their checks."""

import math
import operator
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from vidsample.samplers import Sampler

Pixels = NDArray[np.uint8]
Source = str | os.PathLike[str] | IO[bytes] | bytes | Pixels  # a path, a file object, its content, or frames
Span = tuple[float | None, float | None]  # start and end, in seconds from the first frame
Size = tuple[int, int]  # height, width
Region = tuple[float, float, float, float]  # left, top, right, bottom, as fractions of the displayed picture
Fit = Literal["stretch", "pad", "crop"]
Heartbeat = Callable[[], object]  # called again and again during long work, to show that it goes on
Decoder = Literal["pyav", "decord"]

WHOLE_PICTURE: Region = (0, 0, 1, 1)
_MAX_OVERRUN = 1.0  # seconds; annotators round times up, and sound tracks outlast the picture


@dataclass(frozen=True)
class View:
    """Which frames to take from a clip, and how to resize them.

    Attributes:
        sampler: Picks the frames.
        size: (height, width), or the length of the shorter side. By default frames are not resized.
        fit: What to do if (height, width) has other proportions than the picture: "stretch" it, "pad" it
            with black bars, or "crop" its middle.
    """

    sampler: Sampler
    size: Size | int | None = None
    fit: Fit = "stretch"

    def __post_init__(self) -> None:
        check_size(self.size)
        check_choice("fit", self.fit, Fit)


def check_range(start: float | None, end: float | None, duration: float | None = None) -> Span:
    """Return (start, end) if they mark a stretch of a video that lasts `duration`. All are in seconds.

    An end less than a second past `duration` comes back as `duration`. None stands for the video's own
    start or end, or for a duration that is not known yet.

    Raises:
        ValueError: If the range is negative, empty, reversed or outside the video.
    """
    for name, time in (("start", start), ("end", end)):
        if time is not None and not 0 <= time < math.inf:
            raise ValueError(f"the range's {name} must be 0 seconds or more, got {time:g}")
    first = start or 0
    if end == first:
        raise ValueError(f"the range is empty: it starts and ends at {_seconds(first)}")
    if end is not None and end < first:
        raise ValueError(f"the range is reversed: it starts at {_seconds(first)} and ends at {_seconds(end)}")
    if duration is None:
        return start, end
    if first >= duration:
        raise ValueError(f"the range starts at {_seconds(first)}, but the video lasts {_seconds(duration)}")
    if end is not None and end >= duration + _MAX_OVERRUN:
        raise ValueError(f"the range ends at {_seconds(end)}, but the video lasts {_seconds(duration)}")
    return start, None if end is None else min(end, duration)


def check_region(region: Region) -> Region:
    """Return (left, top, right, bottom) as a tuple. Raises `ValueError` unless it is part of the picture."""
    if len(region) == 4:
        left, top, right, bottom = map(float, region)
        if 0 <= left < right <= 1 and 0 <= top < bottom <= 1:
            return left, top, right, bottom
    raise ValueError(
        "a region is left, top, right, bottom, as fractions of the picture from 0 to 1, "
        f"with left < right and top < bottom; got {', '.join(map(str, region))}"
    )


def check_size(size: Size | int | None) -> None:
    if size is not None and (
        np.shape(size) not in ((), (2,)) or min(map(operator.index, np.ravel(size))) < 1
    ):
        raise ValueError(f"size must be (height, width) or the shorter side, and at least 1, got {size!r}")


def check_rate(name: str, fps: float | None) -> None:
    if fps is not None and not 0 < fps < math.inf:
        raise ValueError(f"{name} must be above 0, got {fps}")


def check_choice(name: str, value: str, choices: object) -> None:
    """`choices` is a `Literal` type."""
    *others, last = map(repr, get_args(choices))
    if value not in get_args(choices):
        raise ValueError(f"{name} must be {', '.join(others)} or {last}, got {value!r}")


def _seconds(time: float) -> str:
    return f"{round(time, 3):.10g} s"
