"""Turn decoded video frames into upright RGB pixels of the size asked for."""

from fractions import Fraction

import av
from av.filter import Graph

from vidsample.arguments import WHOLE_PICTURE, Pixels, Region, Size
from vidsample.colour import RgbScaler
from vidsample.display import Display
from vidsample.layout import pixel_box, within


class Renderer:
    """Cuts out `region` of the displayed picture, resizes it to `size`, and converts it to RGB."""

    def __init__(self, display: Display, region: Region, size: Size) -> None:
        self._orientation = display.orientation
        self._region = within(display.aperture, self._orientation.stored_region(region))
        self._size = self._orientation.turn_size(size)
        self._to_rgb = RgbScaler(self._size)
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
