"""An open video of any kind, from which frames, clips and overlapping windows are read."""

import operator
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from vidsample import limits
from vidsample.arguments import (
    WHOLE_PICTURE,
    Decoder,
    Fit,
    Heartbeat,
    Pixels,
    Region,
    Size,
    Source,
    Span,
    View,
)
from vidsample.errors import as_video_error
from vidsample.layout import Layout
from vidsample.opening import name_of, open_reader
from vidsample.samplers import FrameSkip, Sampler
from vidsample.timeline import VideoInfo
from vidsample.windows import Assembler, Indices, Window, split_into_passes

Rng = np.random.Generator | int | None

_MAX_VERIFIED_FRAMES = 3000  # 100 seconds at 30 fps; a longer video is only sampled
_VERIFIED_SAMPLE = 64


class Video:
    """A video, indexed once and read many times. Use it from one thread at a time.

    Args:
        path: A video file, a folder of frames, a binary file object, a video file's bytes, or uint8 RGB
            frames (T, H, W, 3). A file object is read from its start, and is left open.
        decoder: "pyav" or "decord". It applies to video files.
        fps: A constant frame rate to use instead of the file's own. Images and arrays have 30 by default.
        repeat_lost: If damage costs a frame or a few, give the one before instead of raising an error.
        heartbeat: Called after every few packets, so that a watchdog can tell a long file from a hang.

    Attributes:
        info: The frame count, the displayed size, the frame rate and the duration.
        path: The name that errors give.

    Raises:
        VideoError: If the source can't be read.
    """

    def __init__(
        self,
        path: Source,
        decoder: Decoder = "pyav",
        *,
        fps: float | None = None,
        repeat_lost: bool = False,
        heartbeat: Heartbeat | None = None,
    ) -> None:
        self.path = name_of(path)
        with as_video_error(self.path):
            self._reader = open_reader(path, decoder, fps, heartbeat, repeat_lost)
        height, width = self._reader.size
        self.info = VideoInfo(len(self._reader.timeline), width, height, self._reader.timeline.fps)
        self._is_closed = False
        self._passes_begun = 0

    @property
    def times(self) -> NDArray[np.float64]:
        """The seconds at which each frame appears, counted from the first: (num_frames,)."""
        return self._reader.timeline.times.copy()

    def read_frames(
        self,
        indices: Sequence[int] | NDArray[np.integer],
        size: Size | int | None = None,
        *,
        fit: Fit = "stretch",
        region: Region | None = None,
    ) -> Pixels:
        """Return the frames at `indices`, which may be unsorted or repeated, as uint8 RGB (T, H, W, 3).

        `size` and `fit` are as for a `View`, and `region` as for a `Clip`.
        """
        layout = Layout.of(self._reader.size, size, fit, region)
        ((frames,),) = self._read([[self._checked(indices, range(self.info.num_frames), layout)]], [layout])
        return frames

    def read_clip(
        self,
        sampler: Sampler,
        size: Size | int | None = None,
        rng: Rng = None,
        *,
        fit: Fit = "stretch",
        start: float | None = None,
        end: float | None = None,
        region: Region | None = None,
    ) -> Pixels:
        """Return the frames that `sampler` picks from `start` to `end` seconds, as uint8 RGB (T, H, W, 3).

        `size` and `fit` are as for a `View`, and `region` as for a `Clip`. With `rng`, a NumPy generator or
        a seed, a sampler may pick at random. An `end` past the video's stands for the video's.
        """
        ((frames,),) = self.read_windows([(start, end)], [View(sampler, size, fit)], region=region, rng=rng)
        return frames

    def read_windows(
        self, spans: Iterable[Span], views: Sequence[View], *, region: Region | None = None, rng: Rng = None
    ) -> Iterator[tuple[Pixels, ...]]:
        """Yield, for each (start, end) of `spans`, what `read_clip` returns for each of `views`.

        Spans may overlap. If they are in time order, each frame is decoded once and resized once for each
        size, and only the windows that are under way are held in memory.
        """
        if not views:
            raise ValueError("views must hold at least one View")
        generator = None if rng is None else np.random.default_rng(rng)
        layouts = [Layout.of(self._reader.size, view.size, view.fit, region) for view in views]
        windows = [
            [
                self._checked(view.sampler.indices(len(frames), generator), frames, layout)
                for view, layout in zip(views, layouts, strict=True)
            ]
            for frames in (self.between(start, end) for start, end in spans)
        ]
        return self._read(windows, layouts)

    def between(self, start: float | None = None, end: float | None = None) -> range:
        """Return the indices of the frames that are on screen from `start` up to `end`, in seconds."""
        with as_video_error(self.path):
            return self._reader.timeline.between(start, end)

    def verify(self) -> bool:
        """Decode the frames, and raise `VideoError` if any is lost.

        Returns whether all were decoded: of over 3,000, only a sample is.
        """
        count = self.info.num_frames
        indices = FrameSkip(count if count <= _MAX_VERIFIED_FRAMES else _VERIFIED_SAMPLE).indices(count)
        with as_video_error(self.path):
            last = deque(self._decode(np.array(indices)), maxlen=1).pop()
            self._reader.scaler(WHOLE_PICTURE, (2, 2))(last)  # shows that the pixel format can be converted
        return len(indices) == count

    def close(self) -> None:
        """Release the file. Reading afterwards raises `ValueError`."""
        self._is_closed = True
        self._reader.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def _checked(
        self, indices: Sequence[int] | NDArray[np.integer], frames: range, layout: Layout
    ) -> Indices:
        """`indices` count within `frames`; the result counts from the video's first frame."""
        with as_video_error(self.path):
            limits.check_read(len(indices), *layout.size)
        numbers = list(map(operator.index, indices))
        for index in (min(numbers, default=0), max(numbers, default=0)):
            if not 0 <= index < len(frames):
                raise IndexError(f"{self.path}: frames run from 0 to {len(frames) - 1}, got {index}")
        return frames.start + np.array(numbers, np.intp)

    def _read(self, windows: Sequence[Window], layouts: Sequence[Layout]) -> Iterator[tuple[Pixels, ...]]:
        with as_video_error(self.path):
            scalers = {layout: self._reader.scaler(layout.region, layout.scaled) for layout in layouts}
            for run in split_into_passes(windows, layouts):
                assembler = Assembler(run, layouts, scalers)
                yield from assembler.assemble(self._decode(assembler.frames))

    def _decode(self, indices: Indices) -> Iterator[Any]:
        """The reader's frames. If another read moves the decoder meanwhile, this one starts a new pass."""
        done = 0
        while done < len(indices):
            if self._is_closed:
                raise ValueError(f"{self.path}: the video is closed")
            self._passes_begun += 1
            this_pass = self._passes_begun
            for picture in self._reader.frames(indices[done:]):
                done += 1
                yield picture
                if self._is_closed or self._passes_begun != this_pass:
                    break
