"""Open a source with FFmpeg in such a way that it opens nothing else, and choose its video stream."""

import io
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO

import av
from av.container import InputContainer
from av.stream import Discard, Disposition

from vidsample import limits
from vidsample.errors import Unreadable

# Formats that hold their own frames. Playlists (HLS, DASH, concat, SDP) would open other files or URLs.
CONTAINERS = (
    "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf,nut,ivf,dv,rm,wtv,dhav,gif,apng,"
    "yuv4mpegpipe,h263,h264,hevc,m4v,mpegvideo,mjpeg,obu,av1"
)
RAW_STREAMS = {"h264", "hevc"}  # no container, and so no timestamps
LOSSY_FORMATS = {"mpegts", "mpeg", "rtsp"}  # made for broadcast: they pass over lost data in silence
DECODER_OPTIONS = {"max_pixels": str(limits.MAX_PIXELS)}
OPEN_OPTIONS = {"protocol_whitelist": "file", "format_whitelist": CONTAINERS, **DECODER_OPTIONS}
# How zip, rar, 7z, gzip, bzip2, xz, zstd and tar files begin. FFmpeg would find stray frames in some.
_ARCHIVE = re.compile(
    rb"PK\x03\x04|Rar!\x1a|7z\xbc\xaf|\x1f\x8b\x08|BZh\d|\xfd7zXZ|\x28\xb5\x2f\xfd|.{257}ustar", re.DOTALL
)
_JPEG_MARK = b"\xff\xd8"
# Tags need not be UTF-8. PyAV 18 has to be told so; PyAV 19 has no such argument.
LENIENT_TAGS: dict = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}


def seekable(file: IO[bytes]) -> IO[bytes]:
    """`file`, or a copy in memory if it can be read only once, like a download."""
    if isinstance(file, io.TextIOBase):
        raise ValueError('the file is open as text; open it with mode "rb"')
    return file if hasattr(file, "seekable") and file.seekable() else io.BytesIO(file.read())


@contextmanager
def peeking(file: Path | IO[bytes]) -> Iterator[IO[bytes]]:
    """For reading behind FFmpeg's back: a file object is put back where it was."""
    with file.open("rb") if isinstance(file, Path) else nullcontext(file) as opened:
        position = opened.tell()
        yield opened
        opened.seek(position)


def open_container(file: Path | IO[bytes], options: dict[str, str]) -> InputContainer:
    if isinstance(file, Path) and not stat.S_ISREG(file.stat().st_mode):
        raise Unreadable("not a regular file")  # opening a named pipe would wait for a writer
    if not isinstance(file, Path):
        file.seek(0)
    with peeking(file) as opened:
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
