"""Read a video in one pass at a fixed rate, with the stretches that have no frames named as gaps."""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any, Self

import numpy as np

from vidsample import limits
from vidsample.arguments import Fit, Heartbeat, Pixels, Region, Size, Source, check_range, check_rate
from vidsample.errors import as_video_error
from vidsample.layout import Layout
from vidsample.live import Live
from vidsample.opening import name_of, open_reader, video_file
from vidsample.playback import Gap, Grid, ImagePlayer, Player
from vidsample.steps import Step, steps_of

_KEPT_SCALERS = 32  # a region that moves needs a new one at each place


class FrameStream:
    """One pass over a video. Iterating gives, in time order, a `Step` for each 1 / `fps` seconds, or a `Gap`.

    Together they cover all the time from `start` to `end`. Step k is the same frame wherever a pass starts.

    Args:
        source: Anything that `Video` opens, or a `Live` pipe or address.
        fps: Steps a second. If the video has fewer frames, they repeat.
        start: Seconds from the first frame. The pass begins with the first step at or after it.
        end: Likewise; a step at `end` is left out. By default, and at most, the video's end.
        source_fps: A constant frame rate to use instead of the source's own, like `Video`'s `fps`.
        threads: The decoder's threads.
        heartbeat: As for `Video`.
        index: That of an earlier pass over the same, unchanged file. Opening a file other than an MP4 reads
            all of it, so this saves much when a long one is read in parts.

    Attributes:
        size: The displayed (height, width).
        duration: The seconds that the video is expected to last, or None if only reading will tell.
        index: What opening the file has found out, or None.

    Raises:
        VideoError: If the source can't be opened, or has no frame that can be decoded.
    """

    def __init__(
        self,
        source: Source | Live,
        fps: float,
        *,
        start: float = 0,
        end: float | None = None,
        source_fps: float | None = None,
        threads: int = 1,
        heartbeat: Heartbeat | None = None,
        index: Any = None,
    ) -> None:
        check_rate("fps", fps)
        check_rate("source_fps", source_fps)
        check_range(start, end)
        self._name = source.name if isinstance(source, Live) else name_of(source)
        self._is_live = isinstance(source, Live)
        self._grid = Grid(fps, start, math.inf if end is None else end)
        with as_video_error(self._name):
            self._player = _open_player(source, source_fps, threads, heartbeat, index)
        self.size, self.duration = self._player.size, self._player.duration
        self.index = getattr(self._player, "index", None)
        self._scaler = lru_cache(_KEPT_SCALERS)(partial(_scaler_for, self._player))

    def __iter__(self) -> Iterator[Step | Gap]:
        with as_video_error(self._name):
            yield from steps_of(self._player, self._grid, self._is_live)

    def pixels(
        self,
        step: Step,
        size: Size | int | None = None,
        *,
        fit: Fit = "stretch",
        region: Region | None = None,
    ) -> Pixels:
        """Return the frame of `step` as uint8 RGB (H, W, 3). The arguments are those of `read_frames`."""
        with as_video_error(self._name):
            layout, scale = self._scaler(_hashable(size), fit, _hashable(region))
            scaled = scale(step.picture)
        if layout.scaled == layout.size:
            return scaled
        padded = np.zeros((1, *layout.size, 3), np.uint8)
        layout.picture_area(padded)[0] = scaled
        return padded[0]

    def close(self) -> None:
        """Release the source. A file object is left open."""
        self._player.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()


def _scaler_for(
    player: Player, size: Size | int | None, fit: Fit, region: Region | None
) -> tuple[Layout, Callable[[Any], Pixels]]:
    layout = Layout.of(player.size, size, fit, region)
    limits.check_frame(*layout.size)
    return layout, player.scaler(layout.region, layout.scaled)


def _hashable(value: object) -> Any:
    return tuple(value) if isinstance(value, list | np.ndarray) else value


def _open_player(
    source: Source | Live, fps: float | None, threads: int, heartbeat: Heartbeat | None, index: Any
) -> Player:
    """Each kind of player is imported here, with the library that it needs."""
    if isinstance(source, Live):
        from vidsample.live_player import LivePlayer

        return LivePlayer(source, fps, threads)
    if (file := video_file(source)) is None:
        return ImagePlayer(open_reader(source, "pyav", fps))

    from vidsample.demuxer import Demuxer
    from vidsample.file_player import FilePlayer

    demuxer = Demuxer(file, threads=threads, heartbeat=heartbeat)
    try:
        return FilePlayer(demuxer, fps, index)
    except BaseException:
        demuxer.close()
        raise
