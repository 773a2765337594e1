"""The video stream of one local file: its packets, its decoder, and jumps between keyframes."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import IO, NamedTuple

import av

from vidsample.arguments import Heartbeat, Size
from vidsample.containers import NO_MARGINS, Margins, is_matroska_incomplete, matroska_margins, mp4_margins
from vidsample.display import Display
from vidsample.errors import NeedsFullDecode, Unreadable
from vidsample.ffmpeg import (
    LOSSY_FORMATS,
    OPEN_OPTIONS,
    RAW_STREAMS,
    choose_stream,
    open_container,
    peeking,
    seekable,
)
from vidsample.header_times import timed_by_avi_index

_PACKETS_A_REPORT = 64  # a few seconds' work at most, even if each is decoded


class Keyframe(NamedTuple):
    """A packet at which decoding can start, with what it takes to find it again."""

    number: int  # in decoding order
    frames_before: int  # that the packets before it show
    position: int  # in the file, in bytes
    size: int
    pts: int
    dts: int


class Demuxer:
    """An open file. Use its packets from one place at a time: they share a file position."""

    def __init__(
        self,
        file: Path | IO[bytes],
        probe_bytes: int = 2**20,
        *,
        threads: int = 1,
        heartbeat: Heartbeat | None = None,
    ) -> None:
        """A path must be absolute: FFmpeg takes "a:b.mp4" for a protocol."""
        self._threads, self._heartbeat = threads, heartbeat
        self._options = OPEN_OPTIONS | {"formatprobesize": str(probe_bytes)}
        self.file = file if isinstance(file, Path) else seekable(file)
        self._open()

    def _open(self) -> None:
        self._pid = os.getpid()
        self._is_at_start = True
        self.container = open_container(self.file, self._options)
        self.format = self.container.format.name.split(",")[0]
        try:
            self.stream = choose_stream(self.container, self._threads)
        except Unreadable:
            self.close()
            raise
        self.decoder = self.stream.codec_context

    @property
    def is_own(self) -> bool:
        """False in a forked child, which must not move its parent's file position."""
        return self._pid == os.getpid()

    def close(self) -> None:
        self.container.close()

    def _packets(self) -> Iterator[av.Packet]:
        """The packets from here on. As for FFmpeg, a file ends where it stops making sense."""
        with suppress(av.InvalidDataError):
            for count, packet in enumerate(self.container.demux(self.stream), 1):
                if self._heartbeat and not count % _PACKETS_A_REPORT:
                    self._heartbeat()
                if packet.size:
                    yield packet

    def packets_from_start(self) -> Iterator[av.Packet]:
        """All packets, with a new decoder."""
        if not self._is_at_start:
            self.close()
            self._open()
        self._is_at_start = False
        return timed_by_avi_index(self.stream, self._packets()) if self.format == "avi" else self._packets()

    def packets_from(self, key: Keyframe) -> Iterator[av.Packet]:
        """The packets from `key` on, with the decoder ready for them."""
        if self.is_own:
            self._is_at_start = False
            is_raw = self.format in RAW_STREAMS
            # Some containers seek by display time, some by decoding time, and some land late.
            for place in [key.position] if is_raw else [key.pts, key.dts]:
                with suppress(av.FFmpegError):
                    self.container.seek(place, stream=self.stream, unsupported_byte_offset=is_raw)
                    packets = dropwhile(lambda p: (p.pos or 0) < key.position, self._packets())
                    packet = next(packets, None)
                    if packet is not None and (packet.pos, packet.size) == (key.position, key.size):
                        return chain([packet], packets)
        return self._walk_to(key)

    def last_packet(self, pts: int, position: int) -> av.Packet | None:
        """The packet with that time and position, if it is whole and the file ends with it."""
        self._is_at_start = False
        with suppress(av.FFmpegError):
            self.container.seek(pts, stream=self.stream, any_frame=True)
            rest = list(islice(dropwhile(lambda p: (p.pos or 0) < position, self._packets()), 2))
            if [(packet.pos, packet.is_corrupt) for packet in rest] == [(position, False)]:
                return rest[0]
        return None

    def may_have_holes(self) -> bool:
        """Whether packets may be missing without FFmpeg saying so."""
        if self.format != "matroska":
            return self.format in LOSSY_FORMATS
        with peeking(self.file) as file:
            return is_matroska_incomplete(file)

    def display(self, first_frame: av.VideoFrame) -> Display:
        """How the stream's pictures are shown."""
        return Display.of(self.stream, first_frame, self._margins((first_frame.height, first_frame.width)))

    def _margins(self, picture: Size) -> Margins:
        """What the container says to cut from the edges of the stream's pictures, which have that size."""
        if self.format not in ("mov", "matroska"):
            return NO_MARGINS
        with peeking(self.file) as file:
            if self.format == "mov":
                return mp4_margins(file, self.stream.index, picture)
            return matroska_margins(file, self.stream.index)

    def _walk_to(self, key: Keyframe) -> Iterator[av.Packet]:
        packets = self.packets_from_start()
        first = next(packets, None)
        if first is None:
            raise NeedsFullDecode
        if key.number:
            self.decoder.decode(first)  # decoders pick their workarounds from the encoder's name in it
            self.decoder.flush_buffers()
        return islice(chain([first], packets), key.number, None)
