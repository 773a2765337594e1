"""Which videos a browser plays as they are, and small copies of the others."""

import math
from collections.abc import Iterator
from fractions import Fraction
from itertools import islice, repeat
from pathlib import Path

import av
import numpy as np

from runner.errors import UserError, some
from runner.progress import say, track
from vidsample import FrameSkip, Video, VideoError, View
from vidsample.demuxer import LENIENT_TAGS

# What Chrome, Firefox and Safari all play: a suffix -> FFmpeg's name for the container, and the codecs.
_PLAYABLE = {
    **dict.fromkeys((".mp4", ".m4v", ".mov"), ("mov", ("h264",))),
    ".webm": ("webm", ("vp8", "vp9")),
}
# A browser's clock is the file's, and ours starts at the first frame. Less than this is not worth a copy.
_LATEST_START = 0.1
_PLACES = 12  # in a video, at which its key frames are looked at
_COPY_SHORT_SIDE = 360
_COPY_MAX_FPS = 30
_FRAMES_A_PASS = 3000  # of the decoder. Damage ends a pass, and planning a longer one anew would be slow


def playable_duration(path: Path) -> float | None:
    """A video's length in seconds, if any browser plays it with its first frame at 0 s; or else None."""
    if path.suffix.lower() not in _PLAYABLE or not path.is_file():
        return None
    container_name, codecs = _PLAYABLE[path.suffix.lower()]
    try:
        with av.open(str(path.absolute()), "r", container_name, **LENIENT_TAGS) as container:
            if len(container.streams.video) != 1 or not container.duration:
                return None
            stream = container.streams.video[0]
            context, tick = stream.codec_context, float(stream.time_base or 0)
            common = context and context.name in codecs and context.pix_fmt in ("yuv420p", "yuvj420p")
            if not common or abs((stream.start_time or 0) * tick) > _LATEST_START:
                return None
            if _has_open_gops(container, stream):
                return None
            return stream.duration * tick if stream.duration else container.duration / av.time_base
    except av.FFmpegError:
        return None  # `write_copy` reads it if it is only misnamed, and says what is wrong otherwise


def _has_open_gops(container: "av.container.InputContainer", stream: av.VideoStream) -> bool:
    """Whether, at some of a few places, a key frame is followed by a frame that is shown before it.

    Such a frame needs the pictures before the key frame, and Chromium stops with an error on seeking there.
    """
    for place in range(1, _PLACES + 1 if stream.codec_context.has_b_frames else 0):
        container.seek((stream.duration or 0) * place // (_PLACES + 1), stream=stream)
        times = [packet.pts for packet in islice(container.demux(stream), 2) if packet.pts is not None]
        if times != sorted(times):
            return True
    return False


def write_copy(source: Path, path: Path) -> None:
    """Write a small, silent H.264 copy that shows at each time what fewmotion sees then in `source`."""
    try:
        with Video(source) as video, av.open(str(path), "w", options={"movflags": "faststart"}) as copy:
            info = video.info
            rate = Fraction(min(info.fps, _COPY_MAX_FPS)).limit_denominator(1001)
            scale = min(1.0, _COPY_SHORT_SIDE / min(info.height, info.width))
            height, width = (max(2, round(side * scale / 2) * 2) for side in (info.height, info.width))
            # A key frame each second makes seeking quick.
            options = {"preset": "veryfast", "crf": "27", "g": str(max(1, round(rate)))}
            stream = copy.add_stream("libx264", rate, options, width=width, height=height, pix_fmt="yuv420p")
            count = max(1, round(info.duration * rate))
            frames = _frames(video, count, float(1 / rate), (height, width))
            for pixels in track(frames, f"Copying {source.name}", count):
                copy.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
            copy.mux(stream.encode())
    except VideoError as error:
        raise UserError(str(error)) from error


def _frames(video: Video, count: int, step: float, size: tuple[int, int]) -> Iterator[np.ndarray]:
    """The frame that is on screen halfway through each of `count` steps. Damage gives a black second."""
    done, damaged = 0, []
    while done < count:
        last = min(done + _FRAMES_A_PASS, count)
        middles = (min((index + 0.5) * step, video.info.duration - 1e-4) for index in range(done, last))
        try:
            for (pixels,) in video.read_windows(((t, t + step) for t in middles), [View(FrameSkip(1), size)]):
                done += 1
                yield pixels[0]
        except VideoError:
            damaged.append(f"{done * step:.0f} s")
            lost = min(math.ceil(1 / step), count - done)
            done += lost
            yield from repeat(np.zeros((*size, 3), np.uint8), lost)
    if damaged:
        say(f"{video.path} is damaged, so its copy is black for a second at {some(damaged)}")
