"""Resize decoded frames and convert them to RGB, by the colour matrix and range that each one states."""

from collections import defaultdict

import av
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from vidsample import hdr
from vidsample.arguments import Pixels, Size
from vidsample.errors import Unreadable

# Colour matrices, by their numbers in ITU-T H.273, table 4
_UNSPECIFIED, _YCGCO = 2, 8
_FFMPEG_CONVERTS = {0, 1, _UNSPECIFIED, 4, 5, 6, 7, 9}
_STAND_INS = {3: _UNSPECIFIED, 10: 9}  # "reserved" is a careless encoder's; BT.2020's two forms are close
_UNSUPPORTED = {11: "SMPTE 2085", 12: "chroma-derived", 13: "chroma-derived", 14: "ICtCp", 15: "IPT-C2"}
_YCGCO_TO_RGB = np.array([[1, 1, 1], [-1, 1, -1], [1, 0, -1]], np.float32)


def check_matrix(frame: av.VideoFrame) -> None:
    matrix = frame.colorspace
    if matrix not in _FFMPEG_CONVERTS and matrix not in _STAND_INS and matrix != _YCGCO:
        name = _UNSUPPORTED.get(matrix, f"number {matrix}")
        raise Unreadable(f"its colour matrix, {name}, is not supported; convert the video to BT.709")


class RgbScaler:
    """Called with a frame, returns it as uint8 RGB (H, W, 3) of `size`."""

    def __init__(self, size: Size) -> None:
        self._size = size
        self._reformatters: defaultdict[str, VideoReformatter] = defaultdict(VideoReformatter)

    def __call__(self, frame: av.VideoFrame) -> Pixels:
        if frame.colorspace not in _FFMPEG_CONVERTS:
            check_matrix(frame)
            if frame.colorspace == _YCGCO:
                return self._from_ycgco(frame)
            frame.colorspace = _STAND_INS[frame.colorspace]
        if hdr.is_hdr(frame):
            return hdr.to_sdr(self._convert(frame, "rgb48le"))
        if frame.format.name == "yuv420p" and (frame.height, frame.width) != self._size:
            frame = self._convert(frame, "yuv422p")  # twice as fast as scaling straight to RGB
        return np.asarray(self._convert(frame, "rgb24").to_ndarray(), np.uint8)

    def _from_ycgco(self, frame: av.VideoFrame) -> Pixels:
        """FFmpeg's scaler refuses this matrix, so it resizes the planes without being told of it."""
        frame.colorspace = _UNSPECIFIED
        planes = self._convert(frame, "yuv444p").to_ndarray()  # (3, H, W)
        frame.colorspace = _YCGCO
        rgb = (np.moveaxis(planes, 0, -1) - np.array([0, 128, 128], np.float32)) @ _YCGCO_TO_RGB
        if frame.color_range != ColorRange.JPEG:
            rgb = (rgb - 16) * (255 / 219)
        return np.rint(rgb.clip(0, 255)).astype(np.uint8)

    def _convert(self, frame: av.VideoFrame, pixel_format: str) -> av.VideoFrame:
        height, width = self._size
        # FFmpeg widens its default, bilinear filter when it shrinks a picture, so the result is antialiased.
        return self._reformatters[pixel_format].reformat(frame, width, height, pixel_format, threads=1)
