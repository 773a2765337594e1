"""Assemble many clips from one pass over a video, resizing each frame once however many clips share it."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from vidsample.arguments import Pixels
from vidsample.layout import Layout

Frame = TypeVar("Frame")  # a decoded frame, in its reader's own form
Indices = NDArray[np.intp]
Window = Sequence[Indices]  # the frames to take, for each layout

_MAX_WAITING_BYTES = 2**29  # of clips that are begun but not handed out; 100 clips of 32 x 224 x 224
_MIN_WAITING_WINDOWS = 4  # however large they are, so that neighbours still share their decoding


def split_into_passes(windows: Sequence[Window], layouts: Sequence[Layout]) -> Iterator[Sequence[Window]]:
    """Cut `windows` into runs that each take one pass of the decoder, within the memory limit.

    Windows are handed out in the order given. So while the decoder works towards the last frame of one, all
    later windows that begin before that frame wait in memory. Windows in time order need a single pass.
    """
    begin = 0
    reached: list[int] = []  # the furthest frame decoded when each window of this run is handed out
    for number, window in enumerate(windows):
        frames = np.concatenate(window)
        size = sum(
            3 * len(part) * one.size[0] * one.size[1] for part, one in zip(window, layouts, strict=True)
        )
        waiting = len(reached) - bisect_left(reached, frames.min(initial=np.iinfo(np.intp).max))
        if waiting >= _MIN_WAITING_WINDOWS and waiting * size > _MAX_WAITING_BYTES:
            yield windows[begin:number]
            begin, reached = number, []
        reached.append(max([frames.max(initial=-1), *reached[-1:]]))
    if windows:
        yield windows[begin:]


class Assembler(Generic[Frame]):
    """Copies each decoded frame to its places in the clips of `windows`.

    `scalers` holds, for each layout, the function that turns a decoded frame into pixels.
    """

    def __init__(
        self,
        windows: Sequence[Window],
        layouts: Sequence[Layout],
        scalers: Mapping[Layout, Callable[[Frame], Pixels]],
    ) -> None:
        self._windows, self._layouts, self._scalers = windows, layouts, scalers
        parts = [part for window in windows for part in window]
        # Every place in every clip is numbered, clip by clip, and then sorted by the frame that fills it.
        self._clip_starts = list(accumulate(map(len, parts), initial=0))
        frames = np.concatenate(parts)
        self._places = np.argsort(frames, kind="stable")
        self.frames, starts = np.unique(frames[self._places], return_index=True)
        self._frame_starts = np.append(starts, len(frames))
        self._begun: dict[int, tuple[Pixels, Pixels]] = {}  # by number: a clip, and its picture area

    def assemble(self, decoded: Iterator[Frame]) -> Iterator[tuple[Pixels, ...]]:
        """Yield each window's clips once they are full. `decoded` has one entry for each of `frames`."""
        done = 0
        for number, window in enumerate(self._windows):
            last = max(part.max(initial=-1) for part in window)
            while done < len(self.frames) and self.frames[done] <= last:
                places = self._places[self._frame_starts[done] : self._frame_starts[done + 1]]
                self._place(next(decoded), places)
                done += 1
            clips = range(number * len(window), (number + 1) * len(window))
            yield tuple((self._begun.pop(clip, None) or self._blank(clip))[0] for clip in clips)

    def _place(self, frame: Frame, places: Indices) -> None:
        scaled: dict[Layout, Pixels] = {}
        for place in places.tolist():
            clip = bisect_right(self._clip_starts, place) - 1
            layout = self._layouts[clip % len(self._layouts)]
            if layout not in scaled:
                scaled[layout] = self._scalers[layout](frame)
            if clip not in self._begun:
                self._begun[clip] = self._blank(clip)
            self._begun[clip][1][place - self._clip_starts[clip]] = scaled[layout]

    def _blank(self, clip: int) -> tuple[Pixels, Pixels]:
        layout = self._layouts[clip % len(self._layouts)]
        pixels = np.zeros((self._clip_starts[clip + 1] - self._clip_starts[clip], *layout.size, 3), np.uint8)
        return pixels, layout.picture_area(pixels)
