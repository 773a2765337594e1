"""Decode wanted frames with decord, or say why it would give other frames than PyAV.

decord's seeks land on wrong frames in many ordinary files, so it is only ever read in order. An idle
reader keeps decoding and one carried across a fork aborts, so each lives for a single read.
"""

from collections.abc import Iterator, Sequence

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


class DecordReader:
    """Yields frames that are already upright. PyAV supplies their count, and the first one to check."""

    def __init__(self, reference: PyAVReader, first_frame: av.VideoFrame, orientation: Orientation) -> None:
        if obstacle := _obstacle(reference, first_frame, orientation):
            raise _refusal(obstacle)
        self._path = reference.source.path
        stored_size = (first_frame.height, first_frame.width)
        self._first = Renderer(orientation.turn_size(stored_size), orientation)(first_frame)

    def frames(self, indices: Sequence[int]) -> Iterator[av.VideoFrame]:
        """One frame for each of `indices`, which must be sorted and distinct."""
        try:
            import decord
        except (ImportError, OSError) as error:
            raise _refusal("it is not installed; it has wheels for x86-64 Linux and Windows") from error

        wanted = set(indices)
        try:
            reader = decord.VideoReader(str(self._path), num_threads=1)
            for index in range(max(indices, default=-1) + 1):
                frame = decord.bridge.bridge_in(reader.next())  # whichever bridge the caller has set
                if index == 0:
                    self._check_first(frame.asnumpy())
                if index in wanted:
                    yield av.VideoFrame.from_ndarray(frame.asnumpy(), "rgb24")
        except (decord.DECORDError, RuntimeError, AssertionError, StopIteration, UnicodeError) as error:
            raise _refusal(str(error).strip().partition("\n")[0] or "it finds too few frames") from error
        finally:
            reader = None  # a traceback must not keep it alive

    def _check_first(self, pixels: Pixels) -> None:
        if pixels.shape != self._first.shape:
            raise _refusal("it gets the picture's size or rotation wrong")
        if np.abs(pixels.astype(np.int16) - self._first).mean() > _MAX_MEAN_DIFFERENCE:
            raise _refusal("its first frame differs from FFmpeg's in content, rotation or colour")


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
