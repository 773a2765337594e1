"""Live events against those from the file, and the memory that hours of watching take, with the real `fast`.

python benchmarks/live.py DATA                  # urfall's and gestures' tuning files
python benchmarks/live.py DATA memory HOURS     # one short recording, pushed over and over
"""

import csv
import sys
from collections.abc import Iterator
from pathlib import Path

from measuring import QUICK, data_folder, print_table

# isort: split
import numpy as np
import psutil

import fewshot
import runner
import vidsample
from runner.prediction.extractor import FeatureExtractor
from runner.prediction.records import Segment
from runner.progress import silenced

_FRAMES_AT_ONCE = 300


def taught(folder: Path) -> runner.Recognizer:
    extractor = FeatureExtractor("fast")
    if QUICK:
        extractor.stream = "motion"
    return runner.Recognizer(folder / "teach.csv", extractor)


def pushed(recognizer: runner.Recognizer, path: Path) -> list[tuple[Segment, float]]:
    """Each event of a video whose frames are pushed one by one, and how long after its end it was given."""
    with vidsample.Video(path) as video:
        fps, count = video.info.fps, video.info.num_frames
        stream, events = recognizer.stream(fps), []
        for first in range(0, count, _FRAMES_AT_ONCE):
            numbers = range(first, min(first + _FRAMES_AT_ONCE, count))
            for number, frame in zip(numbers, video.read_frames(numbers), strict=True):
                events += [(event, (number + 1) / fps - event.end) for event in stream.push(frame)]
    return events + [(event, count / fps - event.end) for event in stream.finish()]


def against_file(folder: Path) -> tuple[str, ...]:
    with (folder / ("teach.csv" if QUICK else "tune.csv")).open(encoding="utf-8") as file:
        videos = sorted({folder / row["path"] for row in csv.DictReader(file)})
    recognizer, live, from_file, delays = taught(folder), {}, {}, [0.0]
    for video in videos:
        events = pushed(recognizer, video)
        live[video.name] = [(event.start, event.end, event.label) for event, _ in events]
        from_file[video.name] = [
            (e.start, e.end, e.label) for e in runner.timeline(recognizer, video) if e.label
        ]
        delays += [delay for _, delay in events]
    scores = fewshot.score_events(live, from_file, overlap=0.5, unmarked="background").overall
    return folder.name, str(sum(map(len, from_file.values()))), f"{scores.f1 or 0:.1f}", f"{max(delays):.2f}"


def memory(folder: Path, hours: float) -> None:
    """One fall, over and over, at 10 frames a second. It gives a row after each tenth of the time."""
    recognizer = taught(folder)
    with vidsample.Video(folder / "fall-02.mp4") as video:
        frames = video.read_frames(range(0, video.info.num_frames, 3), (120, 160))
    stream, tenth, process = recognizer.stream(10), round(360 * hours), psutil.Process()

    def rows() -> Iterator[tuple[str, str, str]]:
        events = peak = 0
        for second in range(10 * tenth):
            events += len(stream.push(frames[np.arange(10 * second, 10 * second + 10) % len(frames)]))
            peak = max(peak, process.memory_info().rss)
            if (second + 1) % tenth == 0:
                yield f"{(second + 1) / 60:g}", f"{events:,}", f"{peak / 1e6:.0f}"

    print_table(["minutes", "events", "peak MB"], rows())


if __name__ == "__main__":
    data = data_folder()
    with silenced():
        if "memory" in sys.argv[2:]:
            memory(data / "urfall", float(sys.argv[3]))
        else:
            names = ["urfall"] if QUICK else ["urfall", "gestures"]
            header = [
                "recordings",
                "events from the file",
                "F1 of live events against those",
                "longest delay, s",
            ]
            print_table(header, (against_file(data / name) for name in names))
