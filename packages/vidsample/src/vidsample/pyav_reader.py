"""Read a video file with PyAV: by seeking where its packets allow that, else by decoding from the start."""

from array import array
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

import av
import numpy as np

from vidsample.arguments import Region, Size
from vidsample.demuxer import Demuxer
from vidsample.errors import NeedsFullDecode, Unreadable
from vidsample.render import Renderer
from vidsample.seeking import SeekingDecoder
from vidsample.timeline import Timeline
from vidsample.windows import Indices


class PyAVReader:
    """Indexes a file once, then yields the frames asked for."""

    def __init__(self, demuxer: Demuxer) -> None:
        self.demuxer = demuxer
        self.is_damaged = False  # as far as decoding from the start has found
        self.seeker: SeekingDecoder | None = None
        self._num_decoded: int | None = None
        self._counted: Iterator[tuple[int, av.VideoFrame]] = iter(())
        self._next_counted: int | None = None  # where decoding from the start has paused
        try:
            seeker = SeekingDecoder(demuxer)
            self.first_frame = seeker.first_frame()
            pts = np.sort(seeker.index.pts)  # in decoding order, a pause would look like a clock's restart
            self.timeline = Timeline.of(demuxer.stream, pts, seeker.index.last_duration)
            self.seeker = seeker
        except (NeedsFullDecode, av.FFmpegError):
            self.timeline = self._timeline_by_decoding()
            self.first_frame = next(self._decode_all())
        self.display = demuxer.display(self.first_frame)
        self.size = self.display.size

    def frames(self, indices: Indices) -> Iterator[av.VideoFrame]:
        """One frame for each of `indices`, which must be sorted and distinct."""
        done = 0
        if self.seeker:
            with suppress(NeedsFullDecode, av.FFmpegError):
                for frame in self.seeker.frames(indices):
                    done += 1
                    yield frame
                return
            self._stop_seeking()
        yield from self._by_counting(indices[done:])

    def scaler(self, region: Region, size: Size) -> Renderer:
        return Renderer(self.display, region, size)

    def close(self) -> None:
        self.demuxer.close()

    def _stop_seeking(self) -> None:
        """Go on by counting, provided that the frames keep the numbers which the caller knows."""
        listed, decoded = len(self.timeline), self._num_decoded or len(self._timeline_by_decoding())
        if decoded != listed:
            raise Unreadable(f"the file is damaged: it lists {listed} frames, but {decoded} decode")
        self.seeker = None

    def _by_counting(self, indices: Indices) -> Iterator[av.VideoFrame]:
        """A read that lies ahead of the last one goes on from there."""
        for index in map(int, indices):
            if self._next_counted is None or index < self._next_counted or not self.demuxer.is_own:
                self._counted = enumerate(self._decode_all())
            self._next_counted = None
            frame = next((frame for number, frame in self._counted if number == index), None)
            if frame is None:
                raise Unreadable(f"frame {index} is gone: the file has changed since it was opened")
            self._next_counted = index + 1
            yield frame

    def _timeline_by_decoding(self) -> Timeline:
        pts = array("q")
        for frame in self._decode_all():
            pts.append(frame.pts or 0)
        if not pts:
            raise Unreadable("no frame of the video stream can be decoded")
        self._num_decoded = len(pts)
        return Timeline.of(self.demuxer.stream, pts, frame.duration)

    def _decode_all(self) -> Iterator[av.VideoFrame]:
        """What FFmpeg shows: it passes over the packets that it can't decode."""
        for packet in chain(self.demuxer.packets_from_start(), [None]):
            try:
                frames = self.demuxer.decoder.decode(packet)
            except av.FFmpegError:
                self.is_damaged = True
                continue
            self.is_damaged |= any(frame.is_corrupt for frame in frames)
            yield from frames
