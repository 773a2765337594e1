"""How stored pictures are cropped, stretched and turned for display."""

import math
import struct
from typing import NamedTuple, Self

import av
from av.sidedata.sidedata import SideDataContainer

from vidsample import limits
from vidsample.arguments import WHOLE_PICTURE, Pixels, Region, Size
from vidsample.colour import check_matrix
from vidsample.containers import NO_MARGINS, Margins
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
    """How to get from a stream's stored pictures to the displayed ones."""

    size: Size  # as displayed
    orientation: Orientation = Orientation()
    aperture: Region = WHOLE_PICTURE  # the part of the stored picture that is shown

    @classmethod
    def of(cls, stream: av.VideoStream, first_frame: av.VideoFrame, margins: Margins = NO_MARGINS) -> Self:
        """`margins` is what the container says to cut off."""
        check_matrix(first_frame)
        rows, columns = first_frame.height, first_frame.width
        left, top, right, bottom = margins
        if min(margins) < 0 or left + right >= columns or top + bottom >= rows:
            left, top, right, bottom = NO_MARGINS  # FFmpeg too ignores a crop that doesn't fit
        height = rows - top - bottom
        width = max(round((columns - left - right) * float(stream.sample_aspect_ratio or 1)), 1)
        limits.check_frame(height, width)
        orientation = Orientation.of(first_frame)
        aperture = (left / columns, top / rows, 1 - right / columns, 1 - bottom / rows)
        return cls(orientation.turn_size((height, width)), orientation, aperture)
