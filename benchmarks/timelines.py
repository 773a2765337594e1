"""How fast recordings are watched, taught from and labelled again, and what hours of video cost.

    python benchmarks/timelines.py DATA [PART...]

The parts are `fast` and `default`, which time a model's stream against its own windows; `relabel`; and, only
if it is named, `hours=N`, which watches N hours of a generated video and a tenth of that.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from measuring import QUICK, data_folder, print_table, run

# isort: split
import numpy as np
import psutil
import torch

import runner
import vidsample
from decoding import encode
from events import extractor_of
from fewshot import EventDetector, Recording, Windows
from motionexcite import load_stream
from motionexcite.streams.presets import FPS, STREAMS
from runner.datasets.demo import write_video
from runner.models.streaming_windows import window_stream
from runner.prediction.extractor import as_clip

WINDOWS = Windows(0.75)  # those that suit `urfall`'s events
_WINDOWED = {"fast": 3.25, "default": 1.25, "best": 1.0}  # the seconds of a video that are watched in windows
PERIOD = 20  # seconds between the generated actions


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Seconds on the clock, and of CPU time in this process and the ones that decode for it."""

    def spent() -> float:
        return sum(sum(one.cpu_times()[:2]) for one in (psutil.Process(), *psutil.Process().children(True)))

    clock, cpu = time.perf_counter(), spent()
    work()
    return time.perf_counter() - clock, spent() - cpu


def watching(model: str, scratch: Path) -> Iterator[list[str]]:
    """Nothing is cached, and the networks are loaded beforehand. Windows are timed on a few seconds."""
    data, extractor = data_folder(), extractor_of(model)
    footage = sorted(data.glob("originals/ucf101/*/*.avi"))
    first, *urfall = sorted(data.glob("urfall/fall-*.mp4"))[:13]
    large = encode(scratch / f"{model}-720p.mp4", footage, 720, seconds=1 if QUICK else 15)

    def in_windows(video: Path, seconds: float) -> object:
        return list(window_stream(extractor.embedder, as_clip(video), WINDOWS.spans(seconds)))

    def decode(videos: list[Path]) -> object:
        size = extractor.watcher.backbone.size
        return [sum(1 for _ in vidsample.read_stream(video, FPS, size)) for video in videos]

    def rows(name: str, videos: list[Path]) -> Iterator[list[str]]:
        length, brief = sum(vidsample.probe(video).duration for video in videos), _WINDOWED[model]
        decoding, stream = timed(lambda: decode(videos)), timed(lambda: list(map(extractor.watch, videos)))
        yield [f"{name}, decoding alone", *(f"{spent / length:.3f}" for spent in decoding), ""]
        yield [f"{name}, the stream", *(f"{spent / length:.3f}" for spent in stream), ""]
        if not QUICK:
            windows = np.array(timed(lambda: in_windows(videos[0], brief)))
            windows /= WINDOWS.count(brief) * WINDOWS.step
            ratios = " / ".join(f"{ratio:.0f}x" for ratio in windows * length / stream)
            yield [f"{name}, windows", *(f"{spent:.2f}" for spent in windows), ratios]

    extractor.watch(first)
    if not QUICK:
        in_windows(first, WINDOWS.length)
    yield from rows("`urfall`", urfall)
    yield from rows("720p", large)


def made_up(minutes: float, seed: int, classes: int = 5) -> Recording:
    """Features as wide as `fast`'s, with an action of 3 s every PERIOD seconds."""
    widths = load_stream("motion").widths | dict.fromkeys(("moved", "subject"), STREAMS["fast"].width)
    looks = torch.randn(classes, 2, sum(widths.values()), generator=torch.Generator().manual_seed(0))
    rows = torch.randn(
        round(60 * minutes * FPS), looks.shape[2], generator=torch.Generator().manual_seed(seed)
    )
    marks = [
        (t, t + 3, f"action {n % classes}") for n, t in enumerate(range(5, int(60 * minutes) - 5, PERIOD))
    ]
    progress = torch.linspace(0, 1, 3 * FPS)[:, None]
    for number, (start, end, _) in enumerate(marks):
        rows[start * FPS : end * FPS] += 0.3 * torch.lerp(*looks[number % classes], progress)
    features = dict(zip(widths, rows.half().split(list(widths.values()), dim=1), strict=True))
    return Recording(
        60 * minutes, marks, features={name: part.contiguous() for name, part in features.items()}
    )


def relabelling() -> Iterator[list[str]]:
    """With features in memory. Reading them from the cache comes on top."""
    hours, hour = (1, made_up(4, 1)) if QUICK else (10, made_up(60, 1))
    minute, fitted = made_up(1, 2), []
    works = {
        f"teaching from {hours} marked hours": lambda: fitted.append(
            EventDetector.fit([replace(hour, name=str(n)) for n in range(hours)], fps=FPS)
        ),
        f"finding events in {hours} videos of an hour": lambda: [
            fitted[0].find(hour.features) for _ in range(hours)
        ],
        f"in {60 * hours} videos of a minute": lambda: [
            fitted[0].find(minute.features) for _ in range(60 * hours)
        ],
    }
    for what, work in works.items():
        yield [what, *(f"{spent:.2f}" for spent in timed(work))]


def sliding(path: Path, seconds: int) -> Path:
    """A square that slides to the right, and the next time down."""
    wall = np.random.default_rng(0).integers(90, size=(14, 14, 3), dtype=np.uint8).repeat(8, 0).repeat(8, 1)

    def frame(step: int) -> np.ndarray:
        (turn, moment), picture = divmod(step / FPS, PERIOD), wall.copy()
        moved = round(20 * np.clip(moment - 5, 0, 3)) if moment < 10 else 0
        x, y = (10, 10 + moved) if turn % 2 else (10 + moved, 10)
        picture[y : y + 40, x : x + 40] = 255 - wall[:40, :40]
        return picture

    write_video(path, map(frame, range(seconds * FPS)), FPS)
    return path


def long_videos(hours: float, scratch: Path) -> Iterator[list[str]]:
    rows = [f"teach.mp4,{t},{t + 3},{('right', 'down')[n % 2]}" for n, t in enumerate(range(5, 120, PERIOD))]
    (scratch / "teach.csv").write_text("\n".join(["path,start,end,label", *rows]), encoding="utf-8")
    sliding(scratch / "teach.mp4", 120)
    runner.Recognizer(scratch / "teach.csv", "fast").save(scratch / "saved")
    for length in (hours / 10, hours):
        video = sliding(scratch / f"{length}.mp4", round(3600 * length))
        os.environ["FEWMOTION_CACHE"] = str(cache := scratch / f"cache of {length}")
        done = run("runner", "predict", "--model", scratch / "saved", video, "--timeline", "--csv")
        stored = sum(file.stat().st_size for file in cache.rglob("*") if file.is_file()) / 1e6 / length
        yield [f"{length:g}", f"{done.seconds:.0f}", f"{done.gigabytes:.2f}", f"{stored:.1f}"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["FEWMOTION_CACHE"] = f"{folder}/cache"
        for part in sys.argv[2:] or ["fast", "relabel", *["default"] * (not QUICK)]:
            if part == "relabel":
                print_table(["the detector alone", "seconds", "CPU seconds"], relabelling())
            elif part.startswith("hours="):
                header = ["hours of video", "seconds", "peak GB", "MB cached an hour"]
                print_table(header, long_videos(float(part.removeprefix("hours=")), Path(folder)))
            else:
                header = [f"`{part}`, for a second of video", "seconds", "CPU seconds", "the stream's lead"]
                print_table(header, watching(part, Path(folder)))
