"""Read a video in one pass at a fixed rate, with the stretches that have no frames named as gaps."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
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

_KEPT_SCALERS = 32  # a region that moves needs a new one at each place
_CHECK_FPS = 10  # at which `find_gaps` looks


@dataclass(frozen=True)
class Step:
    """The frame that is on screen at `start`, which is `index` / fps. `FrameStream.pixels` gives its pixels.

    `end` is the next step's start or, for the last step, the end of the video.
    """

    index: int
    start: float
    end: float
    picture: Any


@dataclass(frozen=True)
class FrameBatch:
    """Consecutive steps, from step `index` on, that cover `start` to `end` seconds.

    `frames` holds uint8 RGB (T, H, W, 3) for each region.
    """

    index: int
    start: float
    end: float
    frames: tuple[Pixels, ...]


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
        grid = self._grid
        following = grid.step_from(grid.start)
        held: Step | Gap | None = None  # until it is known whether the video ends within it
        end, last_instant = (
            0.0,
            math.inf if grid.end == math.inf else (grid.step_from(grid.end) + 1) / grid.fps,
        )
        with as_video_error(self._name):
            for item in self._player.play(replace(grid, end=last_instant + 1 / grid.fps)):
                end = item.end
                # Steps that fall between two items belong to the later one.
                steps = range(following, max(grid.step_from(min(end, grid.end)), following == 0))
                if isinstance(item, Gap) and steps:
                    yield from [held] if held else []
                    held = Gap(steps.start / grid.fps, steps.stop / grid.fps, item.cause)
                    if self._is_live:  # the next item may be long in coming
                        yield held
                        held = None
                elif not isinstance(item, Gap):
                    for index in steps:
                        yield from [held] if held else []
                        held = Step(index, index / grid.fps, (index + 1) / grid.fps, item.picture)
                following = max(following, steps.stop)
                if end >= last_instant:
                    break
            else:
                if held and grid.step_from(end) <= following:  # the video ends within it
                    held = replace(held, end=end)
        yield from [held] if held else []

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


def read_stream(
    source: Source | Live,
    fps: float,
    size: Size | int | None = None,
    *,
    regions: Sequence[Region | None] = (None,),
    fit: Fit = "stretch",
    batch: int = 32,
    **options: Any,
) -> Iterator[FrameBatch | Gap]:
    """Read a video in one pass, at `fps` frames a second, in batches of at most `batch` frames.

    Each of `regions` is cut from every frame; None is the whole picture. `size` and `fit` are as for a
    `View`. `options` are those of `FrameStream`, such as `start` and `end`. No batch spans a `Gap`.
    """
    if batch < 1 or not regions:
        raise ValueError(f"batch must be at least 1, and regions not empty; got {batch} and {regions}")
    steps: list[Step] = []
    frames: list[list[Pixels]] = []

    def full_batch() -> FrameBatch:
        arrays = tuple(np.stack(region) for region in zip(*frames, strict=True))
        result = FrameBatch(steps[0].index, steps[0].start, steps[-1].end, arrays)
        steps.clear()
        frames.clear()
        return result

    with FrameStream(source, fps, **options) as stream:
        for item in stream:
            if isinstance(item, Step):
                frames.append([stream.pixels(item, size, fit=fit, region=region) for region in regions])
                steps.append(replace(item, picture=None))  # a decoded frame is large
            if steps and (len(steps) == batch or isinstance(item, Gap)):
                yield full_batch()
            if isinstance(item, Gap):
                yield item
        if steps:
            yield full_batch()


def find_gaps(source: Source, **options: Any) -> list[Gap]:
    """Decode a video, and return its stretches with no usable frames. `options` are `FrameStream`'s."""
    with FrameStream(source, _CHECK_FPS, **options) as stream:
        return [item for item in stream if isinstance(item, Gap)]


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
