"""How stored pictures are turned and stretched for display."""

import math
import struct
from typing import NamedTuple, Self

import av
from av.sidedata.sidedata import SideDataContainer

from vidsample import limits
from vidsample.clips import WHOLE_PICTURE, Pixels, Region, Size
from vidsample.errors import Unreadable


class Orientation(NamedTuple):
    """One of the eight ways to turn and mirror a picture: transpose first, then flip."""

    transpose: bool = False
    flip_rows: bool = False
    flip_columns: bool = False

    @classmethod
    def of(cls, frame: av.VideoFrame) -> Self:
        matrix = SideDataContainer(frame).get("DISPLAYMATRIX")  # type: ignore[call-arg]
        if matrix is None:
            return cls()
        # The stored point (x, y) is shown at (a x + c y, b x + d y).
        a, b, _, c, d = struct.unpack_from("5i", matrix)
        degrees = round(math.degrees(math.atan2(b, a)))
        if degrees % 90:
            raise Unreadable(f"the picture is turned by {degrees} degrees; only right angles are supported")
        return cls(True, b < 0, c < 0) if degrees % 180 else cls(False, d < 0, a < 0)

    @property
    def is_mirrored(self) -> bool:
        return self.transpose ^ self.flip_rows ^ self.flip_columns

    def turn_size(self, size: Size) -> Size:
        return (size[1], size[0]) if self.transpose else size

    def stored_region(self, displayed: Region) -> Region:
        """Where a region of the displayed picture lies in the stored one."""
        left, top, right, bottom = displayed
        if self.flip_columns:
            left, right = 1 - right, 1 - left
        if self.flip_rows:
            top, bottom = 1 - bottom, 1 - top
        return (top, left, bottom, right) if self.transpose else (left, top, right, bottom)

    def turn(self, pixels: Pixels) -> Pixels:
        if self.transpose:
            pixels = pixels.swapaxes(0, 1)
        return pixels[:: -1 if self.flip_rows else 1, :: -1 if self.flip_columns else 1]


class Display(NamedTuple):
    size: Size
    orientation: Orientation = Orientation()
    aperture: Region = WHOLE_PICTURE  # the part of the stored picture that is shown

    @classmethod
    def of(cls, stream: av.VideoStream, first_frame: av.VideoFrame) -> Self:
        width = max(round(first_frame.width * float(stream.sample_aspect_ratio or 1)), 1)
        limits.check_frame(first_frame.height, width)
        orientation = Orientation.of(first_frame)
        return cls(orientation.turn_size((first_frame.height, width)), orientation)
