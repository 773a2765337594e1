"""Chooses the constants of `fewshot.events`, on the teaching and tuning recordings of `overhead`.

    python tuning/event_constants.py DATA

Each split teaches from three of the seven recordings, and scores the other four. It reads ready-made features
of the windows, and never the test recordings. Each row changes one constant from the value in use.
"""

import csv
import sys
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations
from pathlib import Path
from unittest.mock import patch

import torch
from safetensors.torch import load_file

from fewshot.events import decoding, regression
from fewshot.events.decoding import Event
from fewshot.events.detector import EventDetector
from fewshot.events.recordings import Recording
from fewshot.events.scores import score_events
from fewshot.events.windows import Mark, Span, Windows
from fewshot.features import Features, take

Marks = dict[str, list[Mark]]

OF_INTEREST = ("fall", "sitdown", "standup")
TRIED = {
    (regression, "PENALTY"): (0.1, 2),
    (regression, "CHANGE"): (0, 0.4, 1),
    (regression, "SUSPECT"): (0.25, 0.75, 1),
    (regression, "WELL_ALIGNED"): (0.01, 0.35, 1),
    (regression, "ORDERED"): (0, 0.3),
    (decoding, "EVIDENCE"): (5, 8, 20),
    (decoding, "UNSEEN"): (0.05, 1, 100),
    (decoding, "SKIP"): (0.001, 0.15),
}


class ReadyMade:
    """The stored features of every window of some recordings: 3 s long, and one a second."""

    def __init__(self, stem: Path, video_model: str = "16x128") -> None:
        stored = load_file(stem.with_suffix(".safetensors"))
        self.features = {k: v.float() for k, v in stored.items() if k.startswith(("default.", video_model))}
        with stem.with_suffix(".csv").open() as file:
            windows = [(r["path"], (float(r["start"]), float(r["end"]))) for r in csv.DictReader(file)]
        self.rows = {window: row for row, window in enumerate(windows)}
        self.durations = {video: end for video, (_, end) in windows}

    def of(self, windows: Sequence[tuple[str, Span]]) -> Features:
        return take(self.features, torch.tensor([self.rows[window] for window in windows]))

    def find(self, taught: Marks, videos: Collection[str]) -> dict[str, list[Event]]:
        """The events in `videos`, for a detector that learned from `taught`."""
        names = [name for name in taught if taught[name]]
        recordings = [Recording(self.durations[name], taught[name]) for name in names]
        detector = EventDetector.fit(
            recordings, lambda wanted: self.of([(names[n], span) for n, span in wanted]), Windows(3)
        )
        spans = {video: detector.windows.spans(self.durations[video]) for video in videos}
        return {
            video: detector.events(detector.score(self.of([(video, span) for span in own])), own)
            for video, own in spans.items()
        }


def read_marks(*files: Path) -> Marks:
    marks = defaultdict(list)
    for file in files:
        for row in csv.DictReader(file.read_text().splitlines()):
            marks[row["path"]].append((float(row["start"]), float(row["end"]), row["label"]))
    return dict(marks)


def habits(marks: Marks) -> dict[str, tuple[Marks, Sequence[str] | None]]:
    """Three ways to mark the same recordings, each with the classes to score."""
    some = {video: [mark for mark in own if mark[2] in OF_INTEREST] for video, own in marks.items()}
    seen: Counter[str] = Counter()
    half: Marks = {video: [] for video in some}
    for video, own in some.items():
        for mark in own:
            seen[mark[2]] += 1
            half[video] += [mark] * (seen[mark[2]] % 2)
    return {
        "every second": (marks, None),
        "three actions": (some, OF_INTEREST),
        "half of those": (half, OF_INTEREST),
    }


def splits(marks: Marks) -> Iterator[tuple[Marks, Marks]]:
    """Every choice of three recordings that shows all the classes, and the rest."""
    labels = {mark[2] for own in marks.values() for mark in own}
    for chosen in combinations(marks, 3):
        if {mark[2] for video in chosen for mark in marks[video]} == labels:
            yield {v: marks[v] for v in chosen}, {v: marks[v] for v in marks if v not in chosen}


def row(ready: ReadyMade, marks: Marks) -> str:
    """For each habit: frame accuracy and F1 over all splits, then mean probability and precision."""
    found, truth, classes = defaultdict(dict), {}, {}
    for number, (taught, tested) in enumerate(splits(marks)):
        truth |= {f"{number}/{video}": own for video, own in tested.items()}
        for habit, (marked, classes[habit]) in habits(taught).items():
            found[habit] |= {f"{number}/{video}": own for video, own in ready.find(marked, tested).items()}
    cells = []
    for habit, events in found.items():
        marked = {video: [event[:3] for event in own] for video, own in events.items()}
        score = score_events(marked, truth, unmarked="skip", only=classes[habit]).overall
        sure = torch.tensor([event.probability for own in events.values() for event in own]).mean()
        cells.append(f"{score.frame_accuracy:.1f} / {score.f1:.1f} ({sure:.0%}, {score.precision:.0f}%)")
    return " | ".join(cells)


if __name__ == "__main__":
    data = Path(sys.argv[1])
    windows = ReadyMade(data / "features/overhead")
    tuning = read_marks(data / "overhead/teach.csv", data / "overhead/tune.csv")
    print(f"| change | {' | '.join(habits(tuning))} |\n|---|--:|--:|--:|\n| none | {row(windows, tuning)} |")
    for (module, name), values in TRIED.items():
        for value in values:
            with patch.object(module, name, value):
                print(f"| {name} = {value} | {row(windows, tuning)} |", flush=True)
