"""Turn decoded frames into upright RGB pixels of the size asked for."""

from collections import defaultdict
from typing import Literal

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from vidsample import hdr
from vidsample.display import Orientation, Pixels, Size

Fit = Literal["stretch", "pad"]


class Renderer:
    """Converts by the colour matrix and range that each frame states."""

    def __init__(self, size: Size, orientation: Orientation) -> None:
        self._size = orientation.turn_size(size)
        self._orientation = orientation
        self._scalers: defaultdict[str, VideoReformatter] = defaultdict(VideoReformatter)

    def __call__(self, frame: av.VideoFrame) -> Pixels:
        if hdr.is_hdr(frame):
            return self._orientation.turn(hdr.to_sdr(self._convert(frame, "rgb48le")))
        if frame.format.name == "yuv420p" and (frame.height, frame.width) != self._size:
            frame = self._convert(frame, "yuv422p")  # twice as fast as scaling straight to RGB
        return self._orientation.turn(np.asarray(self._convert(frame, "rgb24").to_ndarray(), np.uint8))

    def _convert(self, frame: av.VideoFrame, pixel_format: str) -> av.VideoFrame:
        height, width = self._size
        # FFmpeg widens its bilinear filter when it shrinks a picture, so the result is antialiased.
        return self._scalers[pixel_format].reformat(
            frame, width, height, pixel_format, interpolation="BILINEAR", threads=1
        )


def padded_area(clip: Pixels, picture: Size) -> Pixels:
    """The largest centred part of `clip` (T, H, W, 3) that has the proportions of `picture`."""
    _, height, width, _ = clip.shape
    scale = min(height / picture[0], width / picture[1])
    rows, columns = (max(round(side * scale), 1) for side in picture)
    top, left = (height - rows) // 2, (width - columns) // 2
    return clip[:, top : top + rows, left : left + columns]
