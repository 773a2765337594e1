"""Decode a file whose packets don't tell what it shows: once from its start, and later from its keyframes."""

from array import array
from bisect import bisect_right
from collections.abc import Iterator
from itertools import chain, dropwhile, islice

import av

from vidsample.demuxer import Demuxer, Keyframe
from vidsample.errors import Unreadable
from vidsample.ffmpeg import RAW_STREAMS
from vidsample.timeline import MAX_REORDERING

# Other codecs, such as GIF, carry a palette or a canvas from one keyframe to the next.
_RESTARTABLE = {"h264", "hevc", "mpeg1video", "mpeg2video", "mpeg4", "vc1", "wmv1", "wmv2", "wmv3"}


class InOrderDecoder:
    """Numbers frames by counting them. Making one decodes the whole file.

    Attributes:
        pts: The timestamp of each frame that is shown, in display order.
        is_damaged: Whether the decoder met an error.
    """

    def __init__(self, demuxer: Demuxer) -> None:
        self._demuxer = demuxer
        self.pts, self.is_damaged = array("q"), False
        self._keyframes: list[Keyframe] = []  # their `frames_before` is their own index
        self._paused: tuple[int, Iterator[av.VideoFrame]] | None = None  # the next index, and what gives it
        can_restart = (
            demuxer.decoder.codec.canonical_name in _RESTARTABLE and demuxer.format not in RAW_STREAMS
        )
        candidates: dict[int | None, Keyframe] = {}  # by timestamp, until their frame comes out

        def noting_keyframes(packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
            for number, packet in enumerate(packets):
                pts, dts, position = packet.pts, packet.dts, packet.pos
                if can_restart and packet.is_keyframe and pts is not None and position is not None:
                    candidates[pts] = Keyframe(number, 0, position, packet.size, pts, dts or pts)
                yield packet

        for frame in self._decode(noting_keyframes(demuxer.packets_from_start())):
            if (key := candidates.pop(frame.pts, None)) and frame.key_frame and not frame.is_corrupt:
                self._keyframes.append(key._replace(frames_before=len(self.pts)))
            self.pts.append(frame.pts or 0)
            self.last_duration = frame.duration
        if not self.pts:
            raise Unreadable("no frame of the video stream can be decoded")

    def frame(self, index: int) -> av.VideoFrame:
        """A frame that lies ahead of the last one is decoded from there, unless a keyframe is nearer."""
        while True:
            row = bisect_right(self._keyframes, index, key=lambda key: key.frames_before) - 1
            key = self._keyframes[row] if row > 0 else None
            paused, self._paused = self._paused, None
            if paused and self._demuxer.is_own and (key.frames_before if key else 0) <= paused[0] <= index:
                number, frames = paused
            else:
                number, frames = (key.frames_before, self._from(key)) if key else (0, self._from_start())
            frame = next(islice(frames, index - number, None), None)
            if frame is not None and (frame.pts or 0) == self.pts[index]:
                self._paused = index + 1, frames
                return frame
            if key is None:
                raise Unreadable(f"frame {index} is gone: the file has changed since it was opened")
            self._keyframes.clear()  # decoding from them gives other frames

    def _from_start(self) -> Iterator[av.VideoFrame]:
        return self._decode(self._demuxer.packets_from_start())

    def _from(self, key: Keyframe) -> Iterator[av.VideoFrame]:
        """The frames from `key`'s own on. Some that are shown before it may come out first."""
        frames = self._decode(self._demuxer.packets_from(key))
        first = next(dropwhile(lambda frame: frame.pts != key.pts, islice(frames, MAX_REORDERING)), None)
        return chain([first], frames) if first else iter(())

    def _decode(self, packets: Iterator[av.Packet]) -> Iterator[av.VideoFrame]:
        """What FFmpeg shows: it passes over the packets that it can't decode."""
        for packet in chain(packets, [None]):
            try:
                frames = self._demuxer.decoder.decode(packet)
            except av.FFmpegError:
                self.is_damaged = True
                continue
            self.is_damaged |= any(frame.is_corrupt for frame in frames)
            yield from frames
