"""The video stream of one local file: its packets, its decoder, and jumps between keyframes."""

import io
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import chain, dropwhile, islice
from operator import attrgetter
from pathlib import Path
from typing import IO, NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.stream import Discard, Disposition

from vidsample import limits
from vidsample.arguments import Heartbeat, Size
from vidsample.containers import NO_MARGINS, Margins, is_matroska_incomplete, matroska_margins, mp4_margins
from vidsample.display import Display
from vidsample.errors import NeedsFullDecode, Unreadable

# Formats that hold their own frames. Playlists (HLS, DASH, concat, SDP) would open other files or URLs.
CONTAINERS = (
    "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf,nut,ivf,dv,rm,wtv,dhav,gif,apng,"
    "yuv4mpegpipe,h263,h264,hevc,m4v,mpegvideo,mjpeg,obu,av1"
)
RAW_STREAMS = {"h264", "hevc"}  # no container, and so no timestamps
LOSSY_FORMATS = {"mpegts", "mpeg", "rtsp"}  # made for broadcast: they pass over lost data in silence
DECODER_OPTIONS = {"max_pixels": str(limits.MAX_PIXELS)}
_OPEN_OPTIONS = {"protocol_whitelist": "file", "format_whitelist": CONTAINERS, **DECODER_OPTIONS}
# How zip, rar, 7z, gzip, bzip2, xz, zstd and tar files begin. FFmpeg would find stray frames in some.
_ARCHIVE = re.compile(
    rb"PK\x03\x04|Rar!\x1a|7z\xbc\xaf|\x1f\x8b\x08|BZh\d|\xfd7zXZ|\x28\xb5\x2f\xfd|.{257}ustar", re.DOTALL
)
_AVI_CHUNK_HEADER = 8  # bytes; AVI's index points at a chunk, and a packet's position at the chunk's data
_AVI_UNKNOWN_LENGTH = 2**30  # frames; what FFmpeg writes if it can't go back to the header
_MATROSKA_DURATION = re.compile(r"(\d+):(\d\d):(\d\d\.?\d*)")
_PACKETS_A_REPORT = 64  # a few seconds' work at most, even if each is decoded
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
        self._options = _OPEN_OPTIONS | {"formatprobesize": str(probe_bytes)}
        self.file = file if isinstance(file, Path) else _seekable(file)
        self._open()

    def _open(self) -> None:
        self._pid = os.getpid()
        self._is_at_start = True
        self.container = _open_container(self.file, self._options)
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
        return self._timed_by_index(self._packets()) if self.format == "avi" else self._packets()

    def _timed_by_index(self, packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
        """FFmpeg times an AVI's packets by counting them, so after damage they are early. Its index knows."""
        entries = self.stream.index_entries
        positions, times = (
            np.fromiter(map(attrgetter(name), entries), np.int64, len(entries))
            for name in ("pos", "timestamp")
        )
        positions += _AVI_CHUNK_HEADER
        row = delay = 0
        for packet in packets:
            while row < len(positions) and positions.item(row) < (packet.pos or 0):
                row += 1
            if row < len(positions) and positions.item(row) == packet.pos and packet.dts is not None:
                delay = max(times.item(row) - packet.dts, 0)
            if delay:
                packet.pts, packet.dts = (None if t is None else t + delay for t in (packet.pts, packet.dts))
            yield packet

    def stated_duration(self) -> float | None:
        """The picture's length in seconds by the file's header, which a file that is cut short keeps."""
        stream, tick = self.stream, float(self.stream.time_base or 0)
        if self.format == "avi":
            return stream.frames * tick if 0 < stream.frames < _AVI_UNKNOWN_LENGTH else None
        if self.format == "mov":
            return (stream.duration or 0) * tick or None
        if self.format != "matroska":
            return None  # FFmpeg estimates the others' from what is there
        tag = _MATROSKA_DURATION.fullmatch(stream.metadata.get("DURATION", ""))
        end = (self.container.duration or 0) / av.time_base  # that of the longest track, which may be sound
        if tag:
            end = min(end, 3600 * int(tag[1]) + 60 * int(tag[2]) + float(tag[3]))
        return end - (stream.start_time or 0) * tick if end else None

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
        with _opened(self.file) as file:
            return is_matroska_incomplete(file)

    def display(self, first_frame: av.VideoFrame) -> Display:
        """How the stream's pictures are shown."""
        return Display.of(self.stream, first_frame, self._margins((first_frame.height, first_frame.width)))

    def _margins(self, picture: Size) -> Margins:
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
            raise NeedsFullDecode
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


def choose_stream(container: InputContainer, threads: int) -> av.VideoStream:
    """The main video stream, with its decoder set up. The other streams' packets won't be read."""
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
    stream.codec_context.thread_count = threads
    stream.codec_context.thread_type = "AUTO"
    stream.codec_context.options = dict(DECODER_OPTIONS)
    return stream
