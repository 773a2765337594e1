"""The video stream of one local file: its packets, its decoder, and jumps between keyframes."""

import io
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import IO, NamedTuple

import av
from av.container import InputContainer
from av.stream import Discard, Disposition

from vidsample import limits
from vidsample.aperture import NO_MARGINS, Margins, matroska_margins, mp4_margins
from vidsample.clips import Size
from vidsample.errors import Irregular, Unreadable

# Formats that hold their own frames. Playlists (HLS, DASH, concat, SDP) would open other files or URLs.
_CONTAINERS = (
    "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf,nut,ivf,dv,rm,wtv,dhav,gif,apng,"
    "yuv4mpegpipe,h263,h264,hevc,m4v,mpegvideo,mjpeg,obu,av1"
)
RAW_STREAMS = {"h264", "hevc"}  # no container, and so no timestamps
_DECODER_OPTIONS = {"max_pixels": str(limits.MAX_PIXELS)}
_OPEN_OPTIONS = {"protocol_whitelist": "file", "format_whitelist": _CONTAINERS, **_DECODER_OPTIONS}
# How zip, rar, 7z, gzip, bzip2, xz, zstd and tar files begin. FFmpeg would find stray frames in some.
_ARCHIVE = re.compile(
    rb"PK\x03\x04|Rar!\x1a|7z\xbc\xaf|\x1f\x8b\x08|BZh\d|\xfd7zXZ|\x28\xb5\x2f\xfd|.{257}ustar", re.DOTALL
)
_JPEG_MARK = b"\xff\xd8"
# Tags need not be UTF-8. PyAV 18 has to be told so; PyAV 19 has no such argument.
LENIENT_TAGS: dict = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}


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

    def __init__(self, file: Path | IO[bytes], probe_bytes: int = 2**20) -> None:
        """A path must be absolute: FFmpeg takes "a:b.mp4" for a protocol."""
        self._options = _OPEN_OPTIONS | {"formatprobesize": str(probe_bytes)}
        self.file = file if isinstance(file, Path) else _seekable(file)
        self._open()

    def _open(self) -> None:
        self._pid = os.getpid()
        self._is_at_start = True
        self.container = _open_container(self.file, self._options)
        self.format = self.container.format.name.split(",")[0]
        try:
            self.stream = _choose_stream(self.container)
        except Unreadable:
            self.close()
            raise
        self.decoder = self.stream.codec_context
        self.decoder.thread_count = 1  # callers work in parallel by file, and threads don't survive a fork
        self.decoder.options = dict(_DECODER_OPTIONS)

    @property
    def is_own(self) -> bool:
        """False in a forked child, which must not move its parent's file position."""
        return self._pid == os.getpid()

    def close(self) -> None:
        self.container.close()

    def _packets(self) -> Iterator[av.Packet]:
        """The packets from here on. As for FFmpeg, a file ends where it stops making sense."""
        with suppress(av.InvalidDataError):
            for packet in self.container.demux(self.stream):
                if packet.size:
                    yield packet

    def packets_from_start(self) -> Iterator[av.Packet]:
        """All packets, with a new decoder."""
        if not self._is_at_start:
            self.close()
            self._open()
        self._is_at_start = False
        return self._packets()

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

    def margins(self, picture: Size) -> Margins:
        """What the container says to cut from the edges of the stream's pictures, which have that size."""
        if self.format not in ("mov", "matroska"):
            return NO_MARGINS
        with _opened(self.file) as file:
            if self.format == "mov":
                return mp4_margins(file, self.stream.index, picture)
            return matroska_margins(file, self.stream.index)

    def _walk_to(self, key: Keyframe) -> Iterator[av.Packet]:
        packets = self.packets_from_start()
        first = next(packets, None)
        if first is None:
            raise Irregular
        if key.number:
            self.decoder.decode(first)  # decoders pick their workarounds from the encoder's name in it
            self.decoder.flush_buffers()
        return islice(chain([first], packets), key.number, None)


def _seekable(file: IO[bytes]) -> IO[bytes]:
    """`file`, or a copy in memory if it can be read only once, like a download."""
    if isinstance(file, io.TextIOBase):
        raise ValueError('the file is open as text; open it with mode "rb"')
    return file if hasattr(file, "seekable") and file.seekable() else io.BytesIO(file.read())


@contextmanager
def _opened(file: Path | IO[bytes]) -> Iterator[IO[bytes]]:
    """For reading behind FFmpeg's back: a file object is put back where it was."""
    with file.open("rb") if isinstance(file, Path) else nullcontext(file) as opened:
        position = opened.tell()
        yield opened
        opened.seek(position)


def _open_container(file: Path | IO[bytes], options: dict[str, str]) -> InputContainer:
    if isinstance(file, Path) and not stat.S_ISREG(file.stat().st_mode):
        raise Unreadable("not a regular file")  # opening a named pipe would wait for a writer
    if not isinstance(file, Path):
        file.seek(0)
    with _opened(file) as opened:
        head = opened.read(512)
    if not head:
        raise Unreadable("the file is empty")
    if _ARCHIVE.match(head):
        raise Unreadable("an archive, not a video; unpack it first")
    name = str(file) if isinstance(file, Path) else file
    # FFmpeg would take raw Motion JPEG for a single photo.
    is_mjpeg = str(name).lower().endswith((".mjpeg", ".mjpg")) and head.startswith(_JPEG_MARK)
    try:
        return av.open(name, "r", "mjpeg" if is_mjpeg else None, options, **LENIENT_TAGS)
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
