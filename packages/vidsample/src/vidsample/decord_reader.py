"""Decode wanted frames with decord, or say why it would give other frames than PyAV.

decord's seeks land on wrong frames in many ordinary files, so it is only ever read in order. An idle
reader keeps decoding and one carried across a fork aborts, so each lives for a single read.
"""

import re
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path

import av
import numpy as np

from vidsample import hdr
from vidsample.arguments import WHOLE_PICTURE, Pixels, Region, Size
from vidsample.display import Display
from vidsample.errors import Unreadable
from vidsample.pyav_reader import PyAVReader
from vidsample.render import Renderer
from vidsample.windows import Indices

_MISSING_CODECS = {"av1", "gif"}
_UNINDEXED_CONTAINERS = {"mpegts", "mpeg"}
_MAX_MEAN_DIFFERENCE = 2.0  # of 255: builds of FFmpeg round differently
_LOG_PREFIX = re.compile(r"\[[\d:]+\] \S+:\d+: ")  # the time, and a line of decord's source


class DecordReader:
    """Yields frames that are already upright. PyAV counts them, and checks each one."""

    def __init__(self, reference: PyAVReader) -> None:
        if not isinstance(reference.demuxer.file, Path):
            raise _refusal("it needs a path, not a file object")
        if obstacle := _obstacle(reference):
            raise _refusal(obstacle)
        self._path, self._reference = reference.demuxer.file, reference
        self.timeline, self.size, self.close = reference.timeline, reference.size, reference.close
        stored = (reference.first_frame.height, reference.first_frame.width)
        self._render = reference.scaler(WHOLE_PICTURE, reference.display.orientation.turn_size(stored))

    def scaler(self, region: Region, size: Size) -> Renderer:
        return Renderer(Display(self.size), region, size)

    def frames(self, indices: Indices) -> Iterator[av.VideoFrame]:
        """One frame for each of `indices`, which must be sorted and distinct."""
        with closing(_read_in_order(self._path, indices)) as pictures:
            for index, frame, pixels in zip(indices, self._reference.frames(indices), pictures, strict=True):
                if not _look_the_same(pixels, self._render(frame)):
                    raise _refusal(f"its frame {index} differs from FFmpeg's in content, rotation or colour")
                yield av.VideoFrame.from_ndarray(pixels, "rgb24")


def _read_in_order(path: Path, indices: Indices) -> Generator[Pixels, None, None]:
    try:
        import decord
    except (ImportError, OSError) as error:
        raise _refusal("it is not installed; it has wheels for x86-64 Linux and Windows") from error

    wanted = set(indices.tolist())
    try:
        reader = decord.VideoReader(str(path), num_threads=1)
        for index in range(max(indices, default=-1) + 1):
            frame = reader.next()
            if index in wanted:
                yield decord.bridge.bridge_in(frame).asnumpy()  # whichever bridge the caller has set
    except (decord.DECORDError, RuntimeError, AssertionError, StopIteration, UnicodeError) as error:
        message = _LOG_PREFIX.sub("", str(error)).strip().partition("\n")[0].rstrip(".")
        raise _refusal(message or "it finds too few frames") from None
    finally:
        reader = None  # a traceback must not keep it alive


def _look_the_same(a: Pixels, b: Pixels) -> bool:
    return a.shape == b.shape and np.abs(a.astype(np.int16) - b).mean() <= _MAX_MEAN_DIFFERENCE


def _obstacle(reference: PyAVReader) -> str | None:
    codec = reference.demuxer.decoder.codec.canonical_name
    if codec in _MISSING_CODECS:
        return f"it has no {codec.upper()} decoder"
    if reference.demuxer.format in _UNINDEXED_CONTAINERS:
        return "it misses the first frames of MPEG transport and program streams"
    if hdr.is_hdr(reference.first_frame):
        return "it reduces HDR to 8 bits without tone mapping"
    if reference.display.orientation.is_mirrored:
        return "it ignores mirroring"
    if reference.display.aperture != WHOLE_PICTURE:
        return "it ignores the crop that the container asks for"
    if reference.is_damaged:
        return "the file is damaged, and decord fills the gaps with other frames"
    if reference.seeker and reference.seeker.index.has_hidden_frames:
        return "it miscounts frames that the file hides, as after a trim without re-encoding"
    return None


def _refusal(cause: str) -> Unreadable:
    return Unreadable(f'decord can\'t read this file exactly: {cause}. Use decoder="pyav"')
