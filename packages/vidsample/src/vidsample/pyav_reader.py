"""Decode wanted frames with PyAV: by plan where the packets allow one, else from the start."""

from array import array
from collections.abc import Container, Iterator
from contextlib import suppress
from itertools import chain, zip_longest

import av
import numpy as np

from vidsample import mpeg4
from vidsample.clips import Region, Size
from vidsample.demuxer import Demuxer
from vidsample.display import Display
from vidsample.errors import Irregular, Unreadable
from vidsample.plan import Plan, Run, make_plan
from vidsample.render import Renderer
from vidsample.timeline import Timeline
from vidsample.windows import Indices

# Not HEVC, whose "non-reference" frames may serve as references for a higher temporal layer.
_CAN_SKIP_NON_REFERENCE = {"h264", "mpeg1video", "mpeg2video", "mpeg4"}


class PyAVReader:
    """Indexes a demuxer once, then yields the frames asked for."""

    def __init__(self, demuxer: Demuxer) -> None:
        self.demuxer = demuxer
        self.plan: Plan | None = None
        self.is_damaged = False  # as far as decoding from the start has found
        try:
            self.plan = make_plan(demuxer)
            self.timeline = Timeline.of(demuxer.stream, self.plan.pts, self.plan.last_duration)
        except Irregular:
            self.timeline = self._timeline_by_decoding()
        (self.first_frame,) = self.frames(np.zeros(1, np.intp))
        self.display = Display.of(demuxer.stream, self.first_frame)
        self.size = self.display.size

    def scaler(self, region: Region, size: Size) -> Renderer:
        return Renderer(self.display, region, size)

    def close(self) -> None:
        self.demuxer.close()

    def frames(self, indices: Indices) -> Iterator[av.VideoFrame]:
        """One frame for each of `indices`, which must be sorted and distinct."""
        done = 0
        if self.plan:
            with suppress(Irregular, av.FFmpegError):
                for frame in self._by_plan(self.plan, indices):
                    done += 1
                    yield frame
                return
            self._abandon_plan()
        yield from self._by_counting(indices[done:])

    def _by_plan(self, plan: Plan, indices: Indices) -> Iterator[av.VideoFrame]:
        needed, wanted = plan.with_ties(indices), set(indices.tolist())
        time_of_packet = dict(zip(plan.packet_of_frame[needed].tolist(), plan.pts[needed], strict=True))
        frames = chain.from_iterable(self._decode_run(run, time_of_packet) for run in plan.runs(needed))
        for index, frame in zip_longest(needed, frames):
            if index is None or frame is None or time_of_packet[frame.pts] != plan.pts[index]:
                raise Irregular
            if index in wanted:
                yield frame

    def _decode_run(self, run: Run, needed: Container[int | None]) -> Iterator[av.VideoFrame]:
        """The frames of the `needed` packets, each with its packet's number for `pts`."""
        for packet in chain(self._numbered_packets(run), [None]):
            decoder = self.demuxer.decoder
            if packet is not None and decoder.name in _CAN_SKIP_NON_REFERENCE:
                decoder.skip_frame = "DEFAULT" if packet.pts in needed else "NONREF"
            for frame in decoder.decode(packet):
                if frame.is_corrupt:
                    raise Irregular  # how damage is concealed depends on what was decoded before
                if frame.pts in needed:
                    yield frame

    def _numbered_packets(self, run: Run) -> Iterator[av.Packet]:
        packets = self.demuxer.packets_from(run.key)
        if self.demuxer.decoder.name == "mpeg4":
            packets = mpeg4.unpacked(packets)
        for number, packet in zip(range(run.key.number, run.stop), packets, strict=False):
            packet.pts = number
            yield packet

    def _abandon_plan(self) -> None:
        """Go on without the plan, provided that the frames keep the numbers which the caller knows."""
        count = len(self._timeline_by_decoding())
        if count != len(self.timeline):
            raise Unreadable(f"the file is damaged: it lists {len(self.timeline)} frames, but {count} decode")
        self.plan = None

    def _by_counting(self, indices: Indices) -> Iterator[av.VideoFrame]:
        frames = enumerate(self._decode_all())
        for index in indices:
            frame = next((frame for number, frame in frames if number == index), None)
            if frame is None:
                raise Unreadable(f"frame {index} is gone: the file has changed since it was opened")
            yield frame

    def _timeline_by_decoding(self) -> Timeline:
        pts = array("q")
        for frame in self._decode_all():
            pts.append(frame.pts or 0)
        if not pts:
            raise Unreadable("no frame of the video stream can be decoded")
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
