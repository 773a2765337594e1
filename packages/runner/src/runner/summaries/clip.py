"""A stretch of a video with its labels drawn in, for a talk."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

import vidsample
from runner.annotations.record import Event, Record
from runner.errors import UserError
from runner.files import atomic_output
from runner.progress import track
from runner.summaries.coverage import coverages
from runner.summaries.drawing import colours, shortened

_HEIGHTS = (480, 1080)  # pixels; a smaller picture is enlarged, so that the text is sharp on a projector
_FASTEST = 30.0  # frames a second
_POINT_SHOWN = 0.5  # seconds
_MOST_LANES = 8  # in the strip; further ones share them
_PANEL, _INK = "#181818", "#ffffff"


def write_clip(
    record: Record,
    path: str | Path,
    *,
    start: float | None = None,
    end: float | None = None,
    labels: Sequence[str] | None = None,
    overwrite: bool = False,
) -> None:
    """Write the video `record.video`, from `start` to `end` seconds, as a silent H.264 .mp4.

    Each label shows while its event lasts, and a strip below the picture shows all events of the stretch.
    `labels` are those to draw, if not all. Their order gives the colours, as in the ethogram.
    """
    if Path(path).suffix.lower() != ".mp4":
        raise UserError(f"{path} must end in .mp4")
    try:
        info = vidsample.probe(record.video)
        start, end = start or 0.0, min(info.duration if end is None else end, info.duration)
        if not 0 <= start < end:
            raise UserError(f"a clip must start before it ends, and within the video's {info.duration:g} s")
        scale = min(max(info.height, _HEIGHTS[0]), _HEIGHTS[1]) / info.height
        height, width = (2 * max(round(side * scale / 2), 1) for side in (info.height, info.width))
        fps = Fraction(info.fps / math.ceil(info.fps / _FASTEST - 0.01)).limit_denominator(1001)
        events = [event for one in coverages(record) for event in one.events]
        painter = _Painter(events, labels or sorted({one.label for one in events}), start, end, width, height)
        frames = _frames(record.video, float(fps), (height, width), start, end)
        with (
            atomic_output(path, overwrite=overwrite) as scratch,
            av.open(str(scratch), "w", "mp4", options={"movflags": "+faststart"}) as file,
        ):
            stream = file.add_stream(
                "libx264",
                fps,
                {"preset": "veryfast", "crf": "20"},
                pix_fmt="yuv420p",
                width=width,
                height=painter.height,
            )
            for time, pixels in track(frames, "Drawing", math.ceil((end - start) * fps)):
                file.mux(
                    stream.encode(av.VideoFrame.from_ndarray(painter.paint(pixels, time), format="rgb24"))
                )
            file.mux(stream.encode(None))
    except vidsample.VideoError as error:
        raise UserError(str(error)) from error


def _frames(
    video: str, fps: float, size: tuple[int, int], start: float, end: float
) -> Iterator[tuple[float, NDArray[np.uint8]]]:
    """Each frame with the time of its middle. Time that can't be read is black, so that later times hold."""
    black, step = np.zeros((*size, 3), np.uint8), math.ceil(start * fps - 1e-6)
    for part in vidsample.read_stream(video, fps, size, batch=4, start=start, end=end):
        lost = [black] * (math.ceil(min(part.end, end) * fps - 1e-6) - step)
        for pixels in lost if isinstance(part, vidsample.Gap) else list(part.frames[0]):
            yield (step + 0.5) / fps, pixels
            step += 1


class _Painter:
    """Draws the labels of a moment over a frame, and the strip of all events below it."""

    def __init__(
        self,
        events: Sequence[Event],
        labels: Sequence[str],
        start: float,
        end: float,
        width: int,
        height: int,
    ) -> None:
        shown = [one for one in events if one.label in labels and one.start < end and _gone(one) > start]
        self._waiting, self._showing = sorted(shown, key=lambda one: -one.start), list[Event]()
        self._colour, self._start, self._length = colours(labels), start, end - start
        self._last = start  # the time of the frame before
        self._size = max(min(height, width) // 22, 12)  # of the text, in pixels
        lanes = {
            key: n % _MOST_LANES for n, key in enumerate(sorted({(one.subject, one.label) for one in shown}))
        }
        lane, self._top = self._size // 2, height
        self.height = height + 2 * math.ceil((min(len(lanes), _MOST_LANES) + 1) * lane / 2)
        self._canvas = Image.new("RGB", (width, self.height), _PANEL)
        draw = ImageDraw.Draw(self._canvas)
        for event in shown:
            top = height + lane // 2 + lanes[event.subject, event.label] * lane
            left, right = self._across(event.start), self._across(event.end)
            draw.rectangle((left, top, max(right - 1, left + 1), top + lane - 2), self._colour[event.label])

    def paint(self, pixels: NDArray[np.uint8], time: float) -> NDArray[np.uint8]:
        """The frame at `time`, which must not be before the last one's."""
        while self._waiting and self._waiting[-1].start <= time:
            self._showing.append(self._waiting.pop())
        frame, gap = self._canvas.copy(), self._size // 2
        frame.paste(Image.fromarray(pixels))
        # An event that is briefer than a frame still shows on one.
        for row, (subject, label) in enumerate(
            sorted(
                {
                    (one.subject, one.label)
                    for one in self._showing
                    if _gone(one) > time or one.start > self._last
                }
            )
        ):
            text = shortened(f"{subject}: {label}" if subject else label)
            frame.paste(
                tag := _tag(text, self._colour[label], self._size), (gap, gap + row * (tag.height + gap // 2))
            )
        self._showing, self._last = [one for one in self._showing if _gone(one) > time], time
        clock = _tag(f"{time // 60:.0f}:{math.floor(time % 60 * 10) / 10:04.1f}", None, self._size * 3 // 4)
        frame.paste(clock, (frame.width - clock.width - gap, self._top - clock.height - gap))
        ImageDraw.Draw(frame).line((x := self._across(time), self._top, x, self.height), _INK, 2)
        return np.asarray(frame)

    def _across(self, time: float) -> int:
        return round((time - self._start) / self._length * self._canvas.width)


def _gone(event: Event) -> float:
    return event.end + _POINT_SHOWN * event.is_point


@lru_cache(maxsize=64)
def _tag(text: str, colour: str | None, size: int) -> Image.Image:
    """White text on a dark panel, after a square of the label's colour."""
    font, pad = _font(size), size // 3
    left = pad + (size + pad) * bool(colour)
    tag = Image.new("RGB", (left + math.ceil(font.getlength(text)) + pad, size + 2 * pad), _PANEL)
    draw = ImageDraw.Draw(tag)
    if colour:
        draw.rectangle((pad, pad, pad + size, pad + size), colour, _INK)
    draw.text((left, tag.height / 2), text, _INK, font, anchor="lm")
    return tag


@lru_cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """DejaVu Sans, which comes with matplotlib and covers most alphabets."""
    spec = find_spec("matplotlib")
    assert spec
    return ImageFont.truetype(Path(str(spec.origin)).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)
