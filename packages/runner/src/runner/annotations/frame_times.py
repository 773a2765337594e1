"""When each frame of a video is shown, for files that count frames."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import vidsample
from runner.annotations.record import Record

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

STILLS_FPS = 30  # the rate at which a folder of frames or a TIFF stack is played, having none of its own


def is_stills(path: Path) -> bool:
    """Whether a video is a folder of frames or a TIFF stack."""
    return path.is_dir() or vidsample.is_frame(path)


def probe(path: Path) -> "vidsample.VideoInfo | None":
    """A video's length, rate and size, or None if it can't be read."""
    try:
        return vidsample.probe(path)
    except vidsample.VideoError:
        return None


def frame_edges(path: Path) -> "NDArray[np.float64] | None":
    """The seconds at which each of a video's N frames starts, and its end: (N + 1,). None if unreadable."""
    import numpy as np

    try:
        with vidsample.Video(path) as video:
            return np.append(video.times, video.info.duration)
    except vidsample.VideoError:
        return None


def on_own_clock(record: Record, edges: "NDArray[np.float64]") -> Record:
    """A record whose frames were timed at the video's mean rate, with each frame's true time instead."""
    frames, length = len(edges) - 1, float(edges[-1])

    def true_time(time: float) -> float:
        return time if time > length else round(float(edges[round(time / length * frames)]), 6)

    return replace(
        record,
        events=[replace(one, start=true_time(one.start), end=true_time(one.end)) for one in record.events],
        watched=[replace(one, start=true_time(one.start), end=true_time(one.end)) for one in record.watched],
    )
