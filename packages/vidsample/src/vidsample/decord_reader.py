"""Decode wanted frames with decord, or say why it would give other frames than PyAV.

decord's seeks land on wrong frames in many ordinary files, so it is only ever read in order. An idle
reader keeps decoding and one carried across a fork aborts, so each lives for a single read.
"""

import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import av
import numpy as np

from vidsample import hdr
from vidsample.display import Orientation, Pixels
from vidsample.errors import Unreadable
from vidsample.pyav_reader import PyAVReader
from vidsample.render import Renderer

_MISSING_CODECS = {"av1", "gif"}
_UNINDEXED_CONTAINERS = {"mpegts", "mpeg"}
_MAX_MEAN_DIFFERENCE = 2.0  # of 255: builds of FFmpeg round differently
_LOG_PREFIX = re.compile(r"\[[\d:]+\] \S+:\d+: ")  # the time, and a line of decord's source


class DecordReader:
    """Yields frames that are already upright. PyAV counts them, and checks each one."""

    def __init__(self, reference: PyAVReader, first_frame: av.VideoFrame, orientation: Orientation) -> None:
        if obstacle := _obstacle(reference, first_frame, orientation):
            raise _refusal(obstacle)
        self._reference = reference
        self._render = Renderer(orientation.turn_size((first_frame.height, first_frame.width)), orientation)

    def frames(self, indices: Sequence[int]) -> Iterator[av.VideoFrame]:
        """One frame for each of `indices`, which must be sorted and distinct."""
        with closing(_read_in_order(self._reference.source.path, indices)) as pictures:
            for index, frame, pixels in zip(indices, self._reference.frames(indices), pictures, strict=True):
                if not _look_the_same(pixels, self._render(frame)):
                    raise _refusal(f"its frame {index} differs from FFmpeg's in content, rotation or colour")
                yield av.VideoFrame.from_ndarray(pixels, "rgb24")


def _read_in_order(path: Path, indices: Sequence[int]) -> Generator[Pixels, None, None]:
    try:
        import decord
    except (ImportError, OSError) as error:
        raise _refusal("it is not installed; it has wheels for x86-64 Linux and Windows") from error

    wanted = set(indices)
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


def _obstacle(reference: PyAVReader, first_frame: av.VideoFrame, orientation: Orientation) -> str | None:
    codec = reference.source.decoder.codec.canonical_name
    if codec in _MISSING_CODECS:
        return f"it has no {codec.upper()} decoder"
    if reference.source.container.format.name in _UNINDEXED_CONTAINERS:
        return "it misses the first frames of MPEG transport and program streams"
    if hdr.is_hdr(first_frame):
        return "it reduces HDR to 8 bits without tone mapping"
    if orientation.is_mirrored:
        return "it ignores mirroring"
    if reference.is_damaged:
        return "the file is damaged, and decord fills the gaps with other frames"
    if reference.plan and reference.plan.has_hidden_frames:
        return "it miscounts frames that the file hides, as after a trim without re-encoding"
    return None


def _refusal(cause: str) -> Unreadable:
    return Unreadable(f'decord can\'t read this file exactly: {cause}. Use decoder="pyav"')
