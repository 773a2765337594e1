"""Decode only what the wanted frames need: from the keyframe before each, skipping what nothing refers to."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import cast

import av
import numpy as np

from vidsample.demuxer import Demuxer, Keyframe
from vidsample.errors import NeedsFullDecode
from vidsample.headers import Picture, headers_for, in_numbered_frames
from vidsample.index import Index, make_index
from vidsample.windows import Indices

_SPARE_DEPTH = 4  # pictures to look ahead beyond what the stream announces, since some announce too few
_NOT_SHOWN = -1


@dataclass
class _Run:
    """The decoder's progress from one keyframe on."""

    pictures: Iterator[Picture]  # those still to feed
    number: int  # of the next packet
    fed: set[int] = field(default_factory=set)  # frames that the decoder has been given
    decoded: list[av.VideoFrame] = field(default_factory=list)  # that no one has taken yet


class SeekingDecoder:
    """Yields frames whose `pts` is their index. A surprise raises `NeedsFullDecode` or FFmpeg's error."""

    def __init__(self, demuxer: Demuxer, index: Index | None = None) -> None:
        """`index` is one that was made of the same file before."""
        self._demuxer = demuxer
        self._headers = headers_for(demuxer.decoder)
        self._depth = demuxer.decoder.reorder_depth + _SPARE_DEPTH
        self.index = index or make_index(demuxer, self._headers)
        self._key_numbers = self.index.key_column("number")
        self._frames_before = self.index.key_column("frames_before")
        self._leading = 0  # the most frames seen to follow a keyframe in the file, but precede it on screen
        self._paused: _Run | None = None

    def first_frame(self) -> av.VideoFrame:
        """Call this first: decoders pick their workarounds from the encoder's name in the first packet.

        The decoder is left running, since most reads go on from here.
        """
        run, key_frame = self._start(self._keyframe(0))
        if key_frame:
            raise NeedsFullDecode  # the first frames depend on some that were cut off
        for picture in run.pictures:
            run.decoded += self._feed(run, picture, is_wanted=True)
            if run.decoded:
                self._paused = run
                break
        frames = run.decoded or self._decode(None)
        if not frames or frames[0].pts != 0:
            raise NeedsFullDecode
        return frames[0]

    def frames(self, indices: Indices) -> Iterator[av.VideoFrame]:
        """One frame for each of `indices`, which must be sorted and distinct."""
        wanted = bytearray(len(self.index.pts))  # for hours of video, far smaller than a set
        np.frombuffer(wanted, bool)[indices] = True
        decoded = self._decode_runs(indices, wanted)
        for index in map(int, indices):
            frame = next((frame for frame in decoded if cast(int, frame.pts) >= index), None)
            if frame is None or frame.pts != index:
                raise NeedsFullDecode
            yield frame

    def _decode_runs(self, indices: Indices, wanted: bytearray) -> Iterator[av.VideoFrame]:
        """The wanted frames, among those that they depend on."""
        targets = map(int, indices)
        target = next(targets, None)  # the first wanted frame that the decoder has not been given
        while target is not None:
            run = self._run_to(target)
            yield from run.decoded
            while target is not None and self._key_numbers[self._key_for(target)] <= run.number:
                while target not in run.fed:
                    picture = next(run.pictures, None)
                    if picture is None:
                        raise NeedsFullDecode
                    yield from self._feed(run, picture, picture.is_shown and wanted[picture.frame] == 1)
                run.fed.remove(target)
                target = next(targets, None)
            yield from self._decode(None)  # all is fed, or jumping to a later keyframe is quicker

    def _run_to(self, frame: int) -> _Run:
        key = self._keyframe(self._key_for(frame))
        paused, self._paused = self._paused, None
        if paused and key.number <= paused.number and self._demuxer.is_own:
            return paused
        run, key_frame = self._start(key)
        if frame < key_frame:  # an open group of pictures: these frames need the one before it too
            self._leading = key_frame - key.frames_before
            return self._run_to(frame)
        return run

    def _start(self, key: Keyframe) -> tuple[_Run, int]:
        """A run from `key`, and the keyframe's own index."""
        if self.index.pictures is None:
            pictures = self._headers.read(self._demuxer.packets_from(key))
        else:
            pictures = islice(self.index.pictures, key.number, None)
            self._demuxer.decoder.flush_buffers()
        numbered = in_numbered_frames(pictures, key.frames_before, self._depth)
        first = next(numbered, None)
        if first is None or not first.packet.is_keyframe:
            raise NeedsFullDecode
        return _Run(chain([first], numbered), key.number), first.frame

    def _key_for(self, frame: int) -> int:
        """The row of the keyframe from which to decode `frame`."""
        return max(bisect_right(self._frames_before, frame - self._leading) - 1, 0)

    def _keyframe(self, row: int) -> Keyframe:
        return Keyframe(*self.index.keyframes[row].tolist())

    def _feed(self, run: _Run, picture: Picture, is_wanted: bool) -> list[av.VideoFrame]:
        run.number += 1
        if is_wanted and picture.is_shown:
            run.fed.add(picture.frame)
        elif picture.is_skippable:
            return []
        picture.packet.pts = picture.frame if picture.is_shown else _NOT_SHOWN
        return self._decode(picture.packet)

    def _decode(self, packet: av.Packet | None) -> list[av.VideoFrame]:
        """The frames that come out on feeding `packet`. None gets all that the decoder still holds."""
        frames = []
        for frame in self._demuxer.decoder.decode(packet):
            if frame.is_corrupt or frame.pts is None:
                raise NeedsFullDecode  # how damage is concealed depends on what was decoded before
            if frame.pts != _NOT_SHOWN:
                frames.append(frame)
        return frames
