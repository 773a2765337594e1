"""Videos for a web browser, in which each time shows the frame that `Video` reads at that time.

Browsers play few formats, and their clocks differ from each other and from ours where a file starts late or
was cut without re-encoding. `plays_exactly` tells the files that need no copy, and `write_browser_copy`
makes one of any other.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

from vidsample.arguments import Pixels, Size, View
from vidsample.demuxer import Demuxer
from vidsample.errors import Unreadable, VideoError
from vidsample.samplers import FrameSkip
from vidsample.video import Video

# What Chrome, Firefox and Safari all play. For each suffix: FFmpeg's name of the container, and the codecs.
_PLAYABLE = {
    **dict.fromkeys((".mp4", ".m4v", ".mov"), ("mov", {"h264"}, {"aac", "mp3", "mp3float"})),
    ".webm": ("matroska", {"vp8", "vp9"}, {"opus", "vorbis"}),
}
_PLACES = 12  # in a video, at which its key frames are looked at
_FRAMES_A_PASS = 3000  # of the decoder. Damage ends a pass, and planning a longer one anew would be slow
_MILLISECOND = Fraction(1, 1000)
_MP4 = {"movflags": "faststart"}  # puts the index first, so that the browser can seek at once


def frame_milliseconds(video: Video) -> NDArray[np.int64]:
    """For each frame, the first whole millisecond at which it is on screen: 0, 34, 67, 100 at 30 fps."""
    return np.ceil(video.times * 1000 - 1e-3).astype(np.int64)


def plays_exactly(path: Path, video: Video) -> bool:
    """Whether browsers play the file `path` with the times of `video`, which is that file, opened."""
    if path.suffix.lower() not in _PLAYABLE or not path.is_file():
        return False
    container, video_codecs, audio_codecs = _PLAYABLE[path.suffix.lower()]
    with suppress(av.FFmpegError, Unreadable):
        demuxer = Demuxer(path.absolute())
        try:
            streams, stream = demuxer.container.streams, demuxer.stream
            sounds = {one.codec_context.name if one.codec_context else None for one in streams.audio}
            return (
                demuxer.format == container
                and len(streams.video) == 1
                and _is_plain(demuxer, video_codecs)
                and sounds <= audio_codecs
                and not stream.start_time
                # A file that is cut short, or whose edit list hides frames, lists more than it shows.
                and stream.frames in (0, video.info.num_frames)
                and abs(_stated_duration(demuxer) - video.info.duration) < 0.5
                and not _has_open_gops(demuxer)
            )
        finally:
            demuxer.close()
    return False


def write_browser_copy(
    video: Video,
    path: Path,
    *,
    short_side: int = 720,
    advance: Callable[[float], None] = lambda seconds: None,
) -> list[tuple[float, float]]:
    """Write a silent H.264 MP4 that has each frame of `video` at its own time.

    Args:
        video: What to copy.
        path: The file to write.
        short_side: The most pixels that the picture's shorter side may have.
        advance: Called with the seconds that each frame lasts, once it is written. It may raise, to stop.

    Returns:
        The (start, end) of each stretch that couldn't be decoded, in seconds. The copy is black there.
    """
    info, starts = video.info, frame_milliseconds(video)
    scale = min(1.0, short_side / min(info.height, info.width))
    height, width = (max(2, round(side * scale / 2) * 2) for side in (info.height, info.width))
    starts = np.unique(starts)  # of frames that share a millisecond, the last one is shown
    ends = np.append(starts[1:], max(round(info.duration * 1000), starts[-1] + 1))
    lengths = dict(zip(starts.tolist(), (ends - starts).tolist(), strict=True))
    # A key frame each second makes seeking quick. Without B-frames, the file needs no edit list.
    options = {"preset": "superfast", "crf": "26", "bf": "0", "g": str(max(10, round(info.fps)))}
    damaged: list[tuple[float, float]] = []
    with av.open(str(path), "w", "mp4", options=_MP4) as copy:
        rate = Fraction(info.fps).limit_denominator(1001) or Fraction(1)
        stream = copy.add_stream("libx264", rate, options, width=width, height=height, pix_fmt="yuv420p")
        stream.codec_context.time_base = _MILLISECOND

        def write(frame: av.VideoFrame | None) -> None:
            for packet in stream.encode(frame):
                packet.duration = lengths[packet.pts or 0]
                copy.mux(packet)

        for start, pixels in _frames(video, starts, ends, (height, width), damaged):
            frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            frame.pts, frame.time_base = start, _MILLISECOND
            write(frame)
            advance(lengths[start] / 1000)
        write(None)
    return damaged


def rewrap_for_browser(source: Path, video: Video, path: Path) -> bool:
    """Try to make the browser's copy without re-encoding, which is far quicker and loses no quality.

    It suits H.264 in a container that browsers don't play, or beside sound that they don't. `video` is
    `source`, opened. Returns whether `path`, which must end in .mp4, now plays with the same times.
    """
    if not source.is_file():
        return False
    with suppress(av.FFmpegError, Unreadable, VideoError, ValueError):
        demuxer = Demuxer(source.absolute())
        try:
            if not _is_plain(demuxer, {"h264"}):
                return False
            _copy_packets(demuxer, path)
        finally:
            demuxer.close()
        with Video(path) as copy:
            same_size = (copy.info.height, copy.info.width) == (video.info.height, video.info.width)
            same_times = np.array_equal(frame_milliseconds(copy), frame_milliseconds(video))
            return same_size and same_times and plays_exactly(path, copy)
    return False


def _copy_packets(demuxer: Demuxer, path: Path) -> None:
    with av.open(str(path), "w", "mp4", options=_MP4) as copy:
        stream = copy.add_stream_from_template(demuxer.stream)
        first = demuxer.stream.start_time or 0
        for packet in demuxer.container.demux(demuxer.stream):
            if packet.size:
                if packet.pts is None or packet.is_discard or packet.is_corrupt:
                    raise Unreadable("only decoding tells what this packet shows")
                packet.pts -= first
                packet.dts = None if packet.dts is None else packet.dts - first
                packet.stream = stream
                copy.mux(packet)


def _is_plain(demuxer: Demuxer, codecs: set[str]) -> bool:
    """Whether the stream has one of `codecs`, in the 8-bit colour format that every decoder takes."""
    return demuxer.decoder.name in codecs and demuxer.decoder.pix_fmt in ("yuv420p", "yuvj420p")


def _stated_duration(demuxer: Demuxer) -> float:
    """The length that a browser shows, which is that of the sound if that is longer."""
    return (demuxer.container.duration or math.inf) / av.time_base


def _has_open_gops(demuxer: Demuxer) -> bool:
    """Whether, at some of a few places, a key frame is followed by a frame that is shown before it.

    Such a frame needs the pictures before the key frame, and Chromium stops with an error on seeking there.
    """
    container, stream = demuxer.container, demuxer.stream
    for place in range(1, _PLACES + 1 if demuxer.decoder.has_b_frames else 0):
        container.seek((stream.duration or 0) * place // (_PLACES + 1), stream=stream)
        times = [packet.pts for packet in islice(container.demux(stream), 2) if packet.pts is not None]
        if times != sorted(times):
            return True
    return False


def _frames(
    video: Video,
    starts: NDArray[np.int64],
    ends: NDArray[np.int64],
    size: Size,
    damaged: list[tuple[float, float]],
) -> Iterator[tuple[int, Pixels]]:
    """Each of `starts`, with the frame that is on screen then. Damage gives a black second, in `damaged`."""
    done = 0
    while done < len(starts):
        seconds = np.minimum(starts[done : done + _FRAMES_A_PASS] / 1000, video.info.duration - 1e-6)
        try:
            for (pixels,) in video.read_windows(((t, t + 1e-4) for t in seconds), [View(FrameSkip(1), size)]):
                yield int(starts[done]), pixels[0]
                done += 1
        except VideoError:
            after = int(np.searchsorted(starts, starts[done] + 1000))
            start, end = float(starts[done] / 1000), float(ends[after - 1] / 1000)
            damaged.append((damaged.pop()[0] if damaged and damaged[-1][1] == start else start, end))
            for lost in starts[done:after].tolist():
                yield lost, np.zeros((*size, 3), np.uint8)
            done = after
