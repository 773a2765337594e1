"""Time vidsample against decord's `get_batch`, from a file name to an array, and print a Markdown table.

    python benchmarks/decoding.py DATA

DATA holds `originals/ucf101/`, `originals/hmdb51/` and `awkward/long_10min.mp4`. The 720p and 1080p clips
are made here, from the UCF101 clips. Times are CPU time on one core, the best of several rounds.
decord gets its best: one thread, resizing inside its decoder, and its imports done beforehand.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import av
import decord
import numpy as np

import vidsample

Size = tuple[int, int]
Reader = Callable[[Path, vidsample.Sampler, Size], np.ndarray]

TASKS = {
    "8 at 256x256": (vidsample.TSN(8), (256, 256)),
    "20 at 32x32": (vidsample.FrameSkip(20), (32, 32)),
}


def read_with_decord(path: Path, sampler: vidsample.Sampler, size: Size) -> np.ndarray:
    reader = decord.VideoReader(str(path), height=size[0], width=size[1], num_threads=1)
    return reader.get_batch(sampler.indices(len(reader))).asnumpy()


def seconds(read: Reader, path: Path, sampler: vidsample.Sampler, size: Size) -> float:
    start = time.process_time()
    read(path, sampler, size)
    return time.process_time() - start


def milliseconds_a_clip(paths: list[Path], sampler: vidsample.Sampler, size: Size, rounds: int) -> np.ndarray:
    """For vidsample and for decord. They take turns, so that both meet the same disturbances."""
    readers = (vidsample.read_clip, read_with_decord)
    times = [[[seconds(r, path, sampler, size) for r in readers] for path in paths] for _ in range(rounds)]
    return 1000 * np.min(times, axis=0).mean(axis=0)


def footage(paths: list[Path]) -> Iterator[av.VideoFrame]:
    for path in paths:
        with av.open(str(path)) as container:
            yield from container.decode(video=0)


def make_h264(path: Path, sources: list[Path], height: int, seconds: int = 10) -> Path:
    """At 30 fps, with B-frames and a keyframe every two seconds, as streaming sites encode."""
    with av.open(str(path), "w") as container:
        options = {"preset": "superfast", "g": "60", "sc_threshold": "0"}
        stream = container.add_stream("libx264", 30, options, width=height * 16 // 9, height=height)
        for frame in islice(footage(sources), 30 * seconds):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame.to_ndarray(), frame.format.name)))
        container.mux(stream.encode())
    return path


def find_inputs(data: Path, scratch: Path) -> dict[str, list[Path]]:
    ucf101 = sorted(data.glob("originals/ucf101/*/*.avi"))
    inputs = {
        "UCF101": ucf101,
        "HMDB51": sorted(data.glob("originals/hmdb51/*/*.avi")),
        "10 minutes, 160x120": list(data.glob("awkward/long_10min.mp4")),
    }
    if missing := [name for name, paths in inputs.items() if not paths]:
        raise SystemExit(f"{data} has no clips for: {'; '.join(missing)}. See --help for the layout.")
    for height in (720, 1080):
        inputs[f"{height}p H.264, 10 s"] = [make_h264(scratch / f"{height}.mp4", ucf101, height)]
    return inputs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    decord.logging.set_level(decord.logging.QUIET)

    with tempfile.TemporaryDirectory() as scratch:
        inputs = find_inputs(args.data, Path(scratch))
        print("| input | clips | frames | vidsample, ms | decord, ms | speed-up |")
        print("|---|--:|---|--:|--:|--:|")
        for name, paths in inputs.items():
            for task, (sampler, size) in TASKS.items():
                ours, theirs = milliseconds_a_clip(paths, sampler, size, args.rounds)
                print(
                    f"| {name} | {len(paths)} | {task} | {ours:.1f} | {theirs:.1f} | {theirs / ours:.2f}x |"
                )


if __name__ == "__main__":
    main()
