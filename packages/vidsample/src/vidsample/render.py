"""Turn decoded video frames into upright RGB pixels of the size asked for."""

from collections import defaultdict
from fractions import Fraction

import av
import numpy as np
from av.filter import Graph
from av.video.reformatter import VideoReformatter

from vidsample import hdr
from vidsample.clips import WHOLE_PICTURE, Pixels, Region, Size
from vidsample.display import Display
from vidsample.layout import pixel_box, within


class Renderer:
    """Cuts out `region` of the displayed picture, resizes it to `size`, and converts it to RGB."""

    def __init__(self, display: Display, region: Region, size: Size) -> None:
        self._orientation = display.orientation
        self._region = within(display.aperture, self._orientation.stored_region(region))
        self._size = self._orientation.turn_size(size)
        self._scalers: defaultdict[str, VideoReformatter] = defaultdict(VideoReformatter)
        self._croppers: dict[tuple[int, int, str], Graph] = {}

    def __call__(self, frame: av.VideoFrame) -> Pixels:
        is_resized = (frame.height, frame.width) != self._size
        if self._region != WHOLE_PICTURE or (frame.interlaced_frame and is_resized):
            frame = self._crop(frame)
        return self._orientation.turn(self._to_rgb(frame))

    def _crop(self, frame: av.VideoFrame) -> av.VideoFrame:
        """Also marks the frame as progressive: FFmpeg would scale each field apart, and keep the combing."""
        shape = (frame.height, frame.width, frame.format.name)
        if shape not in self._croppers:
            left, top, right, bottom = pixel_box(self._region, shape[:2])
            graph = self._croppers[shape] = Graph()
            graph.threads = 1
            graph.link_nodes(
                graph.add_buffer(
                    width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1)
                ),
                graph.add("crop", f"{right - left}:{bottom - top}:{left}:{top}:exact=1"),
                graph.add("setfield", "prog"),
                graph.add("buffersink"),
            ).configure()
        self._croppers[shape].vpush(frame)
        return self._croppers[shape].vpull()

    def _to_rgb(self, frame: av.VideoFrame) -> Pixels:
        if hdr.is_hdr(frame):
            return hdr.to_sdr(self._convert(frame, "rgb48le"))
        if frame.format.name == "yuv420p" and (frame.height, frame.width) != self._size:
            frame = self._convert(frame, "yuv422p")  # twice as fast as scaling straight to RGB
        return np.asarray(self._convert(frame, "rgb24").to_ndarray(), np.uint8)

    def _convert(self, frame: av.VideoFrame, pixel_format: str) -> av.VideoFrame:
        height, width = self._size
        # FFmpeg widens its bilinear filter when it shrinks a picture, so the result is antialiased.
        return self._scalers[pixel_format].reformat(
            frame, width, height, pixel_format, interpolation="BILINEAR", threads=1
        )
