"""Choose the reader for a source: a video file, a file object, images or an array."""

import math
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, Protocol, cast

import numpy as np

from vidsample.clips import Decoder, Pixels, Region, Size, Source, check_choice
from vidsample.files import is_frame
from vidsample.timeline import Timeline
from vidsample.windows import Indices

_IMAGE_FPS = 30  # the rate at which the common datasets were cut into frames


class Reader(Protocol):
    """What `Video` needs of each kind of source. Frames have whatever form the reader's scaler takes."""

    timeline: Timeline
    size: Size  # as displayed

    def frames(self, indices: Indices) -> Iterator[Any]:
        """One decoded frame for each of `indices`, which are sorted and distinct."""

    def scaler(self, region: Region, size: Size) -> Callable[[Any], Pixels]:
        """A function from a decoded frame to its `region`, upright and resized: uint8 RGB (H, W, 3)."""

    def close(self) -> None: ...


def name_of(source: Source) -> Path:
    """The source's path, or else a name for errors to give."""
    if isinstance(source, str | os.PathLike):
        return Path(source)
    if hasattr(source, "read"):
        name = getattr(source, "name", None)
        return Path(name if isinstance(name, str) else "<file object>")
    return Path("<array>")


def open_reader(source: Source, decoder: Decoder, fps: float | None) -> Reader:
    """Index `source`. Each kind of reader is imported here, with the library that it needs."""
    check_choice("decoder", decoder, Decoder)
    if fps is not None and not 0 < fps < math.inf:
        raise ValueError(f"fps must be above 0, got {fps}")
    if hasattr(source, "read"):
        return _open_video(cast(IO[bytes], source), decoder, fps)
    path = Path(source).absolute() if isinstance(source, str | os.PathLike) else None
    if path and not path.is_dir() and not (is_frame(path) and path.is_file()):
        return _open_video(path, decoder, fps)

    from vidsample.images import ImageReader

    if path is None:
        return ImageReader.of_array(np.asarray(source), fps or _IMAGE_FPS)
    return (ImageReader.of_folder if path.is_dir() else ImageReader.of_stack)(path, fps or _IMAGE_FPS)


def _open_video(file: Path | IO[bytes], decoder: Decoder, fps: float | None) -> Reader:
    from vidsample.decord_reader import DecordReader
    from vidsample.demuxer import Demuxer
    from vidsample.pyav_reader import PyAVReader

    demuxer = Demuxer(file)
    try:
        reader = PyAVReader(demuxer)
        if fps is not None:
            reader.timeline = Timeline.constant(len(reader.timeline), fps)
        return DecordReader(reader) if decoder == "decord" else reader
    except BaseException:
        demuxer.close()
        raise
