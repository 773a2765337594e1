"""The video stream of one local file: its packets, its decoder, and jumps between keyframes."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import NamedTuple

import av
from av.container import InputContainer
from av.stream import Discard, Disposition

from vidsample import limits
from vidsample.errors import Irregular, Unreadable

# Formats that hold their own frames. Playlists (HLS, DASH, concat, SDP) would open other files or URLs.
_CONTAINERS = (
    "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf,nut,ivf,dv,rm,wtv,dhav,gif,apng,"
    "yuv4mpegpipe,h263,h264,hevc,m4v,mpegvideo,mjpeg,obu,av1"
)
_DECODER_OPTIONS = {"max_pixels": str(limits.MAX_PIXELS)}
_OPEN_OPTIONS = {"protocol_whitelist": "file", "format_whitelist": _CONTAINERS, **_DECODER_OPTIONS}
# Tags need not be UTF-8. PyAV 18 has to be told so; PyAV 19 has no such argument.
_LENIENT_TAGS: dict = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}


class Keyframe(NamedTuple):
    """A packet at which decoding can start, with what it takes to find it again."""

    number: int  # in decoding order
    position: int  # in the file, in bytes
    size: int
    pts: int
    dts: int


class Source:
    """An open file. Use its packets from one place at a time: they share a file position."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._open()

    def _open(self) -> None:
        self._pid = os.getpid()
        self.container = _open_container(self.path)
        try:
            self.stream = _choose_stream(self.container)
        except Unreadable:
            self.close()
            raise
        self.decoder = self.stream.codec_context
        self.decoder.thread_count = 1  # callers work in parallel by file, and threads don't survive a fork
        self.decoder.options = dict(_DECODER_OPTIONS)

    def close(self) -> None:
        self.container.close()

    def packets(self) -> Iterator[av.Packet]:
        """The packets from here on. As for FFmpeg, a file ends where it stops making sense."""
        with suppress(av.InvalidDataError):
            for packet in self.container.demux(self.stream):
                if packet.size:
                    yield packet

    def packets_from_start(self) -> Iterator[av.Packet]:
        """All packets, with a new decoder."""
        self.close()
        self._open()
        return self.packets()

    def packets_from(self, key: Keyframe) -> Iterator[av.Packet]:
        """The packets from `key` on, with the decoder ready for them."""
        if self._pid == os.getpid():  # a forked child must not move its parent's file position
            # Some containers seek by display time, some by decoding time, and some land late.
            for time in (key.pts, key.dts):
                with suppress(av.FFmpegError):
                    self.container.seek(time, stream=self.stream)
                    packets = dropwhile(lambda p: (p.pos or 0) < key.position, self.packets())
                    packet = next(packets, None)
                    if packet is not None and (packet.pos, packet.size) == (key.position, key.size):
                        return chain([packet], packets)
        return self._walk_to(key)

    def _walk_to(self, key: Keyframe) -> Iterator[av.Packet]:
        packets = self.packets_from_start()
        first = next(packets, None)
        if first is None:
            raise Irregular
        if key.number:
            self.decoder.decode(first)  # decoders pick their workarounds from the encoder's name in it
            self.decoder.flush_buffers()
        return islice(chain([first], packets), key.number, None)


def _open_container(path: Path) -> InputContainer:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise Unreadable("not a regular file")
    if status.st_size == 0:
        raise Unreadable("the file is empty")
    try:
        return av.open(str(path), "r", options=_OPEN_OPTIONS, **_LENIENT_TAGS)
    except (av.InvalidDataError, av.ArgumentError, av.EOFError) as error:
        raise Unreadable("not a video file, or its header is damaged or missing") from error


def _choose_stream(container: InputContainer) -> av.VideoStream:
    """The main video stream. The others are switched off, so that their packets aren't read."""
    videos = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    if not videos:
        raise Unreadable("the file has no video stream")
    best = container.streams.best("video")
    stream = next((s for s in videos if s is best), videos[0])
    if stream.codec_context is None:
        raise Unreadable("FFmpeg has no decoder for the video stream")
    limits.check_frame(stream.codec_context.height, stream.codec_context.width)
    for other in container.streams:
        if other is not stream:
            other.discard = Discard.all
    return stream
