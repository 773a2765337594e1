"""Time vidsample against decord and torchcodec, from a file name to an array, and time reading a timeline.

    python benchmarks/decoding.py DATA

DATA holds `originals/ucf101/`, `originals/hmdb51/`, `ucf30/` and `awkward/long_10min.mp4`. The HD clips are
made here, from the UCF101 clips. Times are CPU time on one core, the best of several rounds. Each peer gets
its best: one thread, resizing inside its decoder, and its imports done beforehand. torchcodec is no
dependency: `pip install --no-deps torchcodec`, with FFmpeg's shared libraries on the system.
"""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

from measuring import QUICK, data_folder, print_table

# isort: split
import av
import decord
import numpy as np

import vidsample

Size = tuple[int, int]
Reader = Callable[[Path, vidsample.Sampler, Size], object]

ROUNDS, SHRINKING = (1, 10) if QUICK else (2, 1)
TASKS = {
    "8 at 256x256": (vidsample.TSN(8), (256, 256)),
    "20 at 32x32": (vidsample.FrameSkip(20), (32, 32)),
}
# B-frames, and a keyframe every two seconds, as streaming sites and phones encode.
X264 = {"preset": "superfast", "g": "60", "sc_threshold": "0"}
X265 = {"preset": "ultrafast", "x265-params": "log-level=none:keyint=60:scenecut=0"}
TIMELINE_INPUT = "720p H.264, 10 s"


def read_with_decord(path: Path, sampler: vidsample.Sampler, size: Size) -> object:
    reader = decord.VideoReader(str(path), height=size[0], width=size[1], num_threads=1)
    return reader.get_batch(sampler.indices(len(reader))).asnumpy()


def read_with_torchcodec(path: Path, sampler: vidsample.Sampler, size: Size, seek_mode: str) -> object:
    from torchcodec.decoders import VideoDecoder
    from torchcodec.transforms import Resize

    decoder = VideoDecoder(path, num_ffmpeg_threads=1, transforms=[Resize(size)], seek_mode=seek_mode)
    return decoder.get_frames_at(sampler.indices(len(decoder))).data


def find_peers() -> dict[str, Reader]:
    decord.logging.set_level(decord.logging.QUIET)
    if not find_spec("torchcodec"):
        print("torchcodec is not installed, so decord is the only peer.")
        return {"decord": read_with_decord}
    return {
        "decord": read_with_decord,
        "torchcodec": partial(read_with_torchcodec, seek_mode="exact"),
        "torchcodec, approximate": partial(read_with_torchcodec, seek_mode="approximate"),
    }


def cpu_seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def compare(readers: list[Reader], paths: list[Path], sampler: vidsample.Sampler, size: Size) -> list[str]:
    """Each reader's ms a clip, and the best peer's over the first's. They take turns, for fairness."""
    times = [
        [[cpu_seconds(r, path, sampler, size) for r in readers] for path in paths] for _ in range(ROUNDS)
    ]
    ours, *peers = 1000 * np.min(times, axis=0).mean(axis=0)
    return [*(f"{time:.1f}" for time in (ours, *peers)), f"{min(peers) / ours:.1f}x"]


def timeline_cores(path: Path) -> float:
    """The cores that it takes to read 3 s windows, one a second, at four times real time."""
    duration = vidsample.probe(path).duration
    clips = [vidsample.Clip(path, start, start + 3) for start in range(round(duration) - 2)]
    views = [vidsample.View(vidsample.TSN(32), (224, 224))]
    seconds = min(cpu_seconds(lambda: list(vidsample.read_clips(clips, views))) for _ in range(ROUNDS))
    return 4 * seconds / duration


def footage(paths: list[Path]) -> Iterator[av.VideoFrame]:
    for path in paths:
        with av.open(str(path)) as container:
            yield from container.decode(video=0)


def encode(path: Path, sources: list[Path], height: int, seconds: int, codec: str = "libx264") -> list[Path]:
    with av.open(str(path), "w") as container:
        options = X264 if codec == "libx264" else X265
        stream = container.add_stream(codec, 30, options, width=height * 16 // 9, height=height)
        for frame in islice(footage(sources), 30 * seconds):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame.to_ndarray(), frame.format.name)))
        container.mux(stream.encode())
    return [path]


def find_inputs(data: Path, scratch: Path) -> dict[str, list[Path]]:
    ucf101 = sorted(data.glob("originals/ucf101/*/*.avi"))
    inputs = {
        "UCF101": ucf101,
        "HMDB51": sorted(data.glob("originals/hmdb51/*/*.avi")),
        "UCF101 as H.264": sorted(data.glob("ucf30/*/*.mp4"))[::100],
        "10 minutes, 160x120": list(data.glob("awkward/long_10min.mp4")),
    }
    if missing := [name for name, paths in inputs.items() if not paths]:
        raise SystemExit(f"{data} has no clips for: {'; '.join(missing)}")
    return inputs | {
        TIMELINE_INPUT: encode(scratch / "720.mp4", ucf101, 720 // SHRINKING, 10),
        "1080p H.264, 10 s": encode(scratch / "1080.mp4", ucf101, 1080 // SHRINKING, 10),
        "720p HEVC, 4 s": encode(scratch / "hevc.mp4", ucf101, 720 // SHRINKING, 4, "libx265"),
    }


def main() -> None:
    peers = find_peers()
    readers = [vidsample.read_clip, *peers.values()]
    with tempfile.TemporaryDirectory() as scratch:
        inputs = find_inputs(data_folder(), Path(scratch))
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        print_table(
            ["input", "clips", "frames", "vidsample, ms", *peers, "ratio to the fastest"],
            (
                [name, len(paths), task, *compare(readers, paths, *request)]
                for name, paths in inputs.items()
                for task, request in TASKS.items()
            ),
        )
        cores = timeline_cores(*inputs[TIMELINE_INPUT])
    print_table(
        ["3 s windows, one a second, 32 at 224x224", "cores at 4x real time"],
        [[TIMELINE_INPUT, f"{cores:.2f}"]],
    )


if __name__ == "__main__":
    main()
