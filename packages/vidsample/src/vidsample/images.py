"""Read frames that are not in a video file: a folder of images, the pages of a TIFF, or an array."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image, ImageOps

from vidsample import limits
from vidsample.arguments import Pixels, Region, Size
from vidsample.errors import Unreadable
from vidsample.layout import pixel_box
from vidsample.timeline import Timeline
from vidsample.windows import Indices


class ImageReader:
    """`count` frames at a constant rate. `load` turns sorted indices into RGB images."""

    def __init__(self, load: Callable[[Indices], Iterator[Image.Image]], count: int, fps: float) -> None:
        self.frames = load
        self.timeline = Timeline.constant(count, fps)
        (first,) = load(np.zeros(1, np.intp))
        self.size = (first.height, first.width)

    @classmethod
    def of_files(cls, files: list[Path], fps: float) -> Self:
        if not files:
            raise Unreadable("the folder holds no videos and no frames")
        return cls(lambda indices: (_load_frame(files[index]) for index in indices), len(files), fps)

    @classmethod
    def of_stack(cls, file: Path, fps: float) -> Self:
        def load(indices: Indices) -> Iterator[Image.Image]:
            with open_image(file) as stack:
                for index in indices.tolist():
                    stack.seek(index)
                    yield _upright_rgb(stack)

        with open_image(file) as stack:
            count = getattr(stack, "n_frames", 1)
        if count == 1:
            raise Unreadable("a still image, not a video; if it is a frame of a clip, give its folder")
        return cls(load, count, fps)

    @classmethod
    def of_array(cls, frames: Pixels, fps: float) -> Self:
        if frames.dtype != np.uint8 or frames.ndim != 4 or frames.shape[3] != 3 or not frames.size:
            raise ValueError(
                "a video is a path, a binary file object, bytes, or uint8 RGB frames of shape (T, H, W, 3); "
                f"got {frames.dtype} of shape {frames.shape}"
            )
        return cls(lambda indices: (Image.fromarray(frames[index]) for index in indices), len(frames), fps)

    def scaler(self, region: Region, size: Size) -> Callable[[Image.Image], Pixels]:
        def scale(image: Image.Image) -> Pixels:
            box = pixel_box(region, (image.height, image.width))
            part = image if box == (0, 0, *image.size) else image.crop(box)
            return np.asarray(part.resize((size[1], size[0]), Image.Resampling.BILINEAR))

        return scale

    def close(self) -> None:
        """No file stays open between reads."""


@contextmanager
def open_image(file: Path) -> Iterator[Image.Image]:
    """Open `file`, and report what goes wrong with it as `Unreadable`."""
    if not file.is_file():
        raise Unreadable(f"{file.name} is missing, or not a regular file")
    try:
        with Image.open(file) as image:
            limits.check_frame(image.height, image.width)
            yield image
    except Image.UnidentifiedImageError as error:
        raise Unreadable(f"{file.name} is not an image, or its header is damaged") from error
    except (OSError, ValueError, TypeError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        raise Unreadable(f"{file.name}: {error}") from error  # Pillow raises all of these for damaged files


def _load_frame(file: Path) -> Image.Image:
    with open_image(file) as image:
        if image.format != "MPO" and getattr(image, "is_animated", False):  # MPO: a photo and its preview
            raise Unreadable(f"{file.name} holds several frames, so it is a video of its own")
        return _upright_rgb(image)


def _upright_rgb(image: Image.Image) -> Image.Image:
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # Pillow would clip deep grey images to 255 instead of scaling
        white = 1 if image.mode == "F" else 2**16 - 1
        levels = np.asarray(image) / white
        if not 0 <= levels.min() <= levels.max() <= 1:
            raise ValueError(f"its grey levels must be from 0 to {white:,}; save it with 8 or 16 bits")
        image = Image.fromarray(np.rint(255 * levels).astype(np.uint8))
    return image if image.mode == "RGB" else image.convert("RGB")
