"""CPU time to read a recording at 10 frames a second, against FFmpeg's own decoding and its fps filter.

    python benchmarks/stream_reading.py DATA
    python benchmarks/stream_reading.py --quick

The videos are made here, from a recording of DATA/overhead. All readers use one thread.
"""

import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path

from measuring import data_folder, print_table

# isort: split
import av
import numpy as np

import vidsample

SIZE, RATE = 112, 30


def encode(path: Path, frames: np.ndarray, height: int, seconds: int, **options: str) -> Path:
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", RATE, {"preset": "veryfast", "g": "60"} | options)
        stream.width, stream.height = height * 16 // 9, height
        for number in range(RATE * seconds):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frames[number % len(frames)], "rgb24")))
        container.mux(stream.encode())
    return path


def with_ffmpeg(path: Path, convert: bool) -> None:
    """Decodes every frame. With `convert`, the filters then pick and shrink those of the stream."""
    with av.open(str(path)) as container:
        stream, graph = container.streams.video[0], av.filter.Graph()
        stream.thread_count = graph.threads = 1
        filters = [("fps", "10"), ("scale", f"{SIZE}:{SIZE}:flags=bilinear"), ("format", "rgb24")]
        nodes = [graph.add_buffer(template=stream), *(graph.add(*one) for one in filters)]
        graph.link_nodes(*nodes, graph.add("buffersink")).configure()
        for frame in container.decode(stream):
            if convert:
                graph.vpush(frame)
                try:
                    graph.vpull().to_ndarray()
                except av.BlockingIOError:
                    continue


def with_stream(path: Path) -> None:
    deque(vidsample.read_stream(path, 10, (SIZE, SIZE)), 0)


def in_windows(path: Path) -> None:
    """Windows of 2 s that overlap by half, each read on its own."""
    with vidsample.Video(path) as video:
        for start in range(int(video.info.duration) - 1):
            video.read_clip(vidsample.TSN(8), (SIZE, SIZE), start=start, end=start + 2)


def cost(read: Callable[[Path], None], path: Path) -> str:
    """CPU milliseconds for each second of video, the best of three rounds."""
    times = []
    for _ in range(3):
        start = time.process_time()
        read(path)
        times.append(time.process_time() - start)
    return f"{1000 * min(times) / vidsample.probe(path).duration:.1f}"


if __name__ == "__main__":
    if quick := "--quick" in sys.argv:
        frames = np.random.default_rng(0).integers(256, size=(9, 18, 32, 3), dtype=np.uint8)
    else:
        frames = vidsample.read_frames(min((data_folder() / "overhead").glob("*.mp4")), range(100, 400))
    with tempfile.TemporaryDirectory() as scratch:
        inputs = {"720p, 10 s": encode(Path(scratch, "hd.mp4"), frames, *((72, 2) if quick else (720, 10)))}
        for seconds in (2, 4) if quick else (20, 100):
            path = Path(scratch, f"{seconds}.ts")
            inputs[f"interlaced 144i, {seconds} s"] = encode(path, frames, 144, seconds, flags="+ildct")
        readers = {
            "FFmpeg, decoding alone": partial(with_ffmpeg, convert=False),
            "FFmpeg, with its filters": partial(with_ffmpeg, convert=True),
            "`read_stream`": with_stream,
            "overlapping windows": in_windows,
        }
        print_table(
            ["CPU ms a second of video", *readers],
            ([name, *(cost(read, path) for read in readers.values())] for name, path in inputs.items()),
        )
