"""Small recordings of a textured square that sways, hops or twitches, and a second one that may shiver."""

from pathlib import Path

import av
import numpy as np

FPS, SIDE = 10, 64
_RANDOM = np.random.default_rng(0)
_GROUND = _RANDOM.integers(90, 130, (SIDE // 8, SIDE // 8, 3), np.uint8).repeat(8, 0).repeat(8, 1)
_ACTOR = _RANDOM.integers(0, 256, (6, 6, 3), np.uint8).repeat(4, 0).repeat(4, 1)


def frames_of(marks, seconds, seed=0):
    """uint8 (T, 64, 64, 3), in which each of `marks`, (start, end, label), is acted out."""
    times = np.arange(round(seconds * FPS)) / FPS
    x, y, other = np.zeros((3, len(times)))
    for start, end, label in marks:
        during = (start <= times) & (times < end)
        there_and_back = 1 - abs(2 * (times[during] - start) / (end - start or 1) - 1)
        if label == "sway":
            x[during] += 30 * there_and_back
        elif label == "hop":
            y[during] -= 20 * there_and_back
        elif label == "shiver":
            other[during] = 3 + 3 * np.sin(2 * np.pi * 1.25 * (times[during] - start))
        elif label == "twitch":
            x[round(start * FPS)] -= 4
            y[round(start * FPS)] += 4
    frames = np.repeat(_GROUND[None], len(times), axis=0)
    for frame, left, top, shift in zip(
        frames, *np.round([x + 6, y + 34, other + 42]).astype(int), strict=True
    ):
        frame[1:17, shift : shift + 16] = _ACTOR[:16, 8:]
        frame[top : top + 24, left : left + 24] = _ACTOR
    return frames ^ np.random.default_rng(seed).integers(0, 2, frames.shape[1:], np.uint8)


def write_video(path, frames, times=None, **options):
    """`times` are the frames' numbers on the clock, if some are missing."""
    with av.open(path if hasattr(path, "write") else str(path), "w", **options) as container:
        settings = {"crf": "12", "preset": "ultrafast", "g": "10", "threads": "1"}
        stream = container.add_stream("libx264", FPS, settings, width=frames.shape[2], height=frames.shape[1])
        for number, pixels in zip(range(len(frames)) if times is None else times, frames, strict=True):
            frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            frame.pts = int(number)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def stage(path, marks, seconds):
    write_video(path, frames_of(marks, seconds, seed=sum(Path(path).name.encode())))
    return marks


def write_csv(path, rows, header="path,start,end,label"):
    Path(path).write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]), encoding="utf-8")
    return path


def rows_of(video, marks):
    return [(video, *mark) for mark in marks]


def assert_found(segments, marks, within=0.6):
    assert [segment.label for segment in segments] == [label for *_, label in marks]
    np.testing.assert_allclose(
        [(s.start, s.end) for s in segments], [mark[:2] for mark in marks], atol=within
    )


MONDAY = [(2, 4, "sway"), (7, 9, "hop"), (12, 14, "sway"), (16, 18, "hop")]
TUESDAY = [(3, 5, "hop"), (8, 10, "sway"), (12, 14, "hop"), (16, 18, "sway")]
NEW = [(2, 4, "hop"), (8, 10, "sway"), (14, 16, "sway")]
