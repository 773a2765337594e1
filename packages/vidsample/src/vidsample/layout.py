"""The geometry of resizing: which part of a picture goes where in the result."""

from typing import NamedTuple, Self

import numpy as np

from vidsample.arguments import (
    WHOLE_PICTURE,
    Fit,
    Pixels,
    Region,
    Size,
    check_choice,
    check_region,
    check_size,
)


class Layout(NamedTuple):
    """`region` of the picture is resized to `scaled`, and centred on a black frame of `size`."""

    region: Region
    scaled: Size
    size: Size

    @classmethod
    def of(cls, picture: Size, size: Size | int | None, fit: Fit, region: Region | None) -> Self:
        """The layout for the arguments of `Video.read_frames`, and a picture of the given size."""
        check_size(size)
        check_choice("fit", fit, Fit)
        region = WHOLE_PICTURE if region is None else check_region(region)
        left, top, right, bottom = pixel_box(region, picture)
        part = (bottom - top, right - left)
        if size is None or np.ndim(size) == 0:
            scaled = part if size is None else _times(part, np.ravel(size)[0] / min(part))
            return cls(region, scaled, scaled)
        height, width = map(int, np.ravel(size))
        down, across = height / part[0], width / part[1]
        if fit == "pad":
            return cls(region, _times(part, min(down, across)), (height, width))
        if fit == "crop":
            x, y = (1 - min(across / down, 1)) / 2, (1 - min(down / across, 1)) / 2
            region = within(region, (x, y, 1 - x, 1 - y))
        return cls(region, (height, width), (height, width))

    def picture_area(self, clip: Pixels) -> Pixels:
        """The view of `clip` (T, H, W, 3) that lies between the black bars."""
        top, left = ((whole - part) // 2 for whole, part in zip(self.size, self.scaled, strict=True))
        return clip[:, top : top + self.scaled[0], left : left + self.scaled[1]]


def within(outer: Region, inner: Region) -> Region:
    """`inner`, given as fractions of `outer`, as fractions of the whole picture."""
    left, top, right, bottom = outer
    width, height = right - left, bottom - top
    return left + inner[0] * width, top + inner[1] * height, left + inner[2] * width, top + inner[3] * height


def pixel_box(region: Region, picture: Size) -> tuple[int, int, int, int]:
    """Left, top, right and bottom of `region` in whole pixels. The box holds at least one."""
    height, width = picture
    left, top = min(round(region[0] * width), width - 1), min(round(region[1] * height), height - 1)
    return left, top, max(round(region[2] * width), left + 1), max(round(region[3] * height), top + 1)


def _times(size: Size, scale: float) -> Size:
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)
