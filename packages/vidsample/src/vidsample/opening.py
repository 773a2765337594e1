"""Choose the reader for a source: a video file, a file object, images or an array."""

import io
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, Protocol, cast

import numpy as np

from vidsample.arguments import Decoder, Heartbeat, Pixels, Region, Size, Source, check_choice, check_rate
from vidsample.files import frame_files, is_frame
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
    return Path("<bytes>" if isinstance(source, bytes | bytearray | memoryview) else "<array>")


def video_file(source: Source) -> Path | IO[bytes] | None:
    """The source as an absolute path or a file object, if it is for FFmpeg; None for images and arrays."""
    if isinstance(source, bytes | bytearray | memoryview):
        return io.BytesIO(source)
    if hasattr(source, "read"):
        return cast(IO[bytes], source)
    if not isinstance(source, str | os.PathLike):
        return None
    path = Path(source).absolute()
    return None if path.is_dir() or (is_frame(path) and path.is_file()) else path


def open_reader(
    source: Source,
    decoder: Decoder,
    fps: float | None,
    heartbeat: Heartbeat | None = None,
    repeat_lost: bool = False,
) -> Reader:
    """Index `source`. Each kind of reader is imported here, with the library that it needs."""
    check_choice("decoder", decoder, Decoder)
    check_rate("fps", fps)
    if (file := video_file(source)) is not None:
        return _open_video(file, decoder, fps, heartbeat, repeat_lost)

    from vidsample.images import ImageReader

    if not isinstance(source, str | os.PathLike):
        return ImageReader.of_array(np.asarray(source), fps or _IMAGE_FPS)
    path = Path(source).absolute()
    if path.is_dir():
        return ImageReader.of_files(frame_files(path), fps or _IMAGE_FPS)
    return ImageReader.of_stack(path, fps or _IMAGE_FPS)


def _open_video(
    file: Path | IO[bytes],
    decoder: Decoder,
    fps: float | None,
    heartbeat: Heartbeat | None,
    repeat_lost: bool,
) -> Reader:
    from vidsample.decord_reader import DecordReader
    from vidsample.demuxer import Demuxer
    from vidsample.pyav_reader import PyAVReader

    demuxer = Demuxer(file, heartbeat=heartbeat)
    try:
        reader = PyAVReader(demuxer, repeat_lost)
        if fps is not None:
            reader.timeline = Timeline.constant(len(reader.timeline), fps)
        return DecordReader(reader) if decoder == "decord" else reader
    except BaseException:
        demuxer.close()
        raise
