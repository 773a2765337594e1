"""Copies of the labelled recordings in which the subject is small, or in which there are two, and their F1.

No labelled recordings of small animals could be had, so real recordings are pasted into a larger picture.
"""

import csv
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, zip_longest
from pathlib import Path

import av
import numpy as np

import fewshot
import vidsample
from fewshot.events.scores import DOUBTFUL
from runner.datasets.example import write_example

FPS = 10  # all that a stream looks at
HEIGHT, WIDTH = 240, 320
_QUICK_SECONDS = 10
Marks = dict[str, list[tuple[float, float, str]]]

# The overlap at which each set is scored, and whether its unmarked time was watched.
SETS = {"gestures": (0.5, True), "urfall": (0.5, True), "overhead": (0.25, False)}
_BACKDROPS = {"gestures": "urfall/adl-01.mp4", "urfall": "gestures/M_1.avi", "overhead": "urfall/adl-01.mp4"}


def read_marks(file: Path) -> Marks:
    marks: Marks = defaultdict(list)
    for row in csv.DictReader(file.read_text(encoding="utf-8").splitlines()):
        marks[row["path"]] += [(float(row["start"]), float(row["end"]), row["label"])] if row["label"] else []
    return dict(marks)


def drawn_set(folder: Path) -> tuple[Path, Marks, Marks]:
    """For `--quick`: a folder with the first seconds of the drawn example, what to teach, and the truth."""
    write_example(folder / "whole")
    parts = []
    for table in ("marks.csv", "truth.csv"):
        ((video, marks),) = read_marks(folder / "whole" / table).items()
        frames = islice(frames_of(folder / "whole" / video, (HEIGHT, WIDTH)), _QUICK_SECONDS * FPS)
        written(folder / video, lambda: frames)  # noqa: B023 - it is called at once
        parts.append({video: [mark for mark in marks if mark[1] < _QUICK_SECONDS]})
    return folder, *parts


def backdrop(folder: Path, kind: str) -> np.ndarray:
    """A "plain" grey picture, or a "cluttered" one: a still of a room from another set than `folder`."""
    if kind == "plain":
        return np.full((HEIGHT, WIDTH, 3), 110, np.uint8)
    if folder.name not in _BACKDROPS:
        return (
            np.random.default_rng(0)
            .integers(256, size=(HEIGHT // 8, WIDTH // 8, 3), dtype=np.uint8)
            .repeat(8, 0)
            .repeat(8, 1)
        )
    return vidsample.read_frames(folder.parent / _BACKDROPS[folder.name], [0], (HEIGHT, WIDTH))[0]


def pasted_small(video: Path, canvas: np.ndarray) -> Iterator[np.ndarray]:
    """The video at a third of its side, on the canvas, at a place that its name decides."""
    height, width = HEIGHT // 3, WIDTH // 3
    rng = np.random.default_rng(zlib.crc32(video.name.encode()))
    top, left = rng.integers(HEIGHT - height + 1), rng.integers(WIDTH - width + 1)
    for frame in frames_of(video, (height, width)):
        picture = canvas.copy()
        picture[top : top + height, left : left + width] = frame
        yield picture


def side_by_side(left: Path, right: Path) -> Iterator[np.ndarray]:
    """Two videos in one picture. The one that ends first keeps its last frame."""
    last = (None, None)
    for pair in zip_longest(frames_of(left, (HEIGHT, WIDTH)), frames_of(right, (HEIGHT, WIDTH))):
        last = tuple(old if new is None else new for old, new in zip(last, pair, strict=True))
        yield np.concatenate(last, axis=1)


def frames_of(video: Path, size: tuple[int, int]) -> Iterator[np.ndarray]:
    for batch in vidsample.read_stream(video, FPS, size):
        yield from batch.frames[0]


def written(path: Path, frames: Callable[[], Iterable[np.ndarray]]) -> Path:
    """Encodes the frames as H.264, unless an earlier run has."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with av.open(str(scratch := path.with_suffix(".part")), "w", "mp4") as container:
            stream = container.add_stream("libx264", FPS, {"crf": "20", "preset": "veryfast", "threads": "1"})
            for frame in frames():
                if not stream.codec_context.is_open:
                    stream.height, stream.width = frame.shape[:2]
                container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
            container.mux(stream.encode())
        scratch.replace(path)
    return path


def event_f1(name: str, teach: Marks, truth: Marks, features: dict[str, dict]) -> float:
    """Learns from `teach` and scores on `truth`, given each video's features at `FPS` steps a second."""
    overlap, is_watched = SETS.get(name, (0.5, True))
    recordings = [
        fewshot.Recording(
            len(next(iter(features[video].values()))) / FPS,
            marks,
            watched=None if is_watched else [],
            features=features[video],
            name=video,
        )
        for video, marks in teach.items()
    ]
    detector = fewshot.EventDetector.fit(recordings, fps=FPS)
    found = {
        video: [one[:3] for one in detector.find(features[video]) if one.probability >= DOUBTFUL]
        for video in truth
    }
    options = {"unmarked": "background"} if is_watched else {"unmarked": "skip", "ignore": ["active"]}
    return fewshot.score_events(found, truth, overlap=overlap, **options).overall.f1
