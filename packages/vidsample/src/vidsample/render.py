"""Turn decoded frames into upright RGB pixels of the size asked for."""

from typing import Literal

import av
from av.video.reformatter import VideoReformatter

from vidsample import hdr
from vidsample.display import Orientation, Pixels, Size

Fit = Literal["stretch", "pad"]


class Renderer:
    """Scales and converts in one pass, by the colour matrix and range that each frame states."""

    def __init__(self, size: Size, orientation: Orientation) -> None:
        self._height, self._width = orientation.turn_size(size)
        self._orientation = orientation
        self._reformatter = VideoReformatter()

    def __call__(self, frame: av.VideoFrame) -> Pixels:
        if hdr.is_hdr(frame):
            pixels = hdr.to_sdr(self._scale(frame, "rgb48le").to_ndarray(), frame)
        else:
            pixels = self._scale(frame, "rgb24").to_ndarray()
        return self._orientation.turn(pixels)  # type: ignore[arg-type]

    def _scale(self, frame: av.VideoFrame, pixel_format: str) -> av.VideoFrame:
        # FFmpeg widens its bilinear filter when it shrinks a picture, so the result is antialiased.
        return self._reformatter.reformat(
            frame, self._width, self._height, pixel_format, interpolation="BILINEAR", threads=1
        )


def padded_area(clip: Pixels, picture: Size) -> Pixels:
    """The largest centred part of `clip` (T, H, W, 3) that has the proportions of `picture`."""
    _, height, width, _ = clip.shape
    scale = min(height / picture[0], width / picture[1])
    rows, columns = (max(round(side * scale), 1) for side in picture)
    top, left = (height - rows) // 2, (width - columns) // 2
    return clip[:, top : top + rows, left : left + columns]
