"""Features from frames that the caller has in memory and hands over as they come."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

import vidsample
from runner.errors import UserError
from runner.models.streaming_chunks import Chunk, Describer
from runner.models.streaming_frames import Crops, Cutter, Cutting, Gap
from vidsample.playback import Grid

if TYPE_CHECKING:
    from motionexcite.streams.backbone import StreamBackbone


class LiveWatcher:
    """Takes frames that are 1 / `fps` seconds apart. `Watcher.live` makes one."""

    def __init__(self, backbone: "StreamBackbone", cutting: Cutting, fps: float) -> None:
        if not 0 < fps < np.inf:
            raise UserError(f"fps must be above 0, got {fps}")
        self._cutting, self._fps, self._grid = cutting, fps, Grid(cutting.fps)
        self._describer = Describer(backbone)
        self._cutter = Cutter(cutting)
        self._frames = 0

    def push(self, frames: np.ndarray) -> list[Chunk]:
        """The features that these frames complete. They are uint8 RGB, (T, H, W, 3), or one, (H, W, 3)."""
        frames = np.asarray(frames)
        frames = frames[None] if frames.ndim == 3 else frames
        if frames.dtype != np.uint8 or frames.ndim != 4 or frames.shape[3] != 3:
            raise UserError(f"frames must be uint8 RGB, (T, H, W, 3); got {frames.dtype} {frames.shape}")
        items: list[Crops | Gap] = []
        for frame in frames:
            first, stop = (self._grid.step_from((self._frames + ahead) / self._fps) for ahead in (0, 1))
            self._frames += 1
            if first < stop:
                video = vidsample.Video(frame[None].copy())  # cameras' libraries fill the same array again
                for step in range(first, stop):
                    items += self._cutter.add(step, (step + 1) / self._cutting.fps, partial(_render, video))
        return self._described(items)

    def finish(self) -> list[Chunk]:
        """The features of the last moments. The last chunk ends when the last frame does."""
        chunks = [
            *self._described(list(self._cutter.flush())),
            *self._describer.finish(),
        ]
        return [chunk._replace(end=min(chunk.end, self._frames / self._fps)) for chunk in chunks]

    def _described(self, items: list[Crops | Gap]) -> list[Chunk]:
        return [one for item in items for one in self._describer.add(item) if isinstance(one, Chunk)]


def _render(video: vidsample.Video, size: tuple[int, int], region: vidsample.Region) -> np.ndarray:
    return video.read_frames([0], size, region=region)[0]
