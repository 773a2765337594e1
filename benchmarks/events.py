"""How well events are found, from the videos and with no options.

    python benchmarks/events.py DATA [MODEL...] [--tune]

Each set is taught from its teach.csv, and scored on its test.csv, or with --tune on its tune.csv. `gestures`
has no test part. The first run watches about half an hour of video with each model; later ones use the cache.
"""

import csv
import shutil
import sys
import tempfile
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from measuring import QUICK, data_folder, print_table

# isort: split
import numpy as np

import runner
from fewshot.events.scores import Score, score_events
from plain_events import find_plainly
from runner.datasets.example import write_example
from runner.prediction.extractor import FeatureExtractor

Marks = dict[str, list[tuple]]  # each video's (start, end, label), and for found events a probability too
# Each set's overlap, and how it is scored. In `overhead` only labelled time counts, and `active` isn't
# taught.
SETS = {
    "gestures": (0.5, {"unmarked": "background"}),
    "urfall": (0.5, {"unmarked": "background"}),
    "overhead": (0.25, {"unmarked": "skip", "ignore": ["active"]}),
}
SURE = 0.8  # a probability that users would take for high


def read_marks(path: Path) -> Marks:
    marks: Marks = {}
    for row in csv.DictReader(path.read_text(encoding="utf-8").splitlines()):
        own = marks.setdefault(str(path.parent / row["path"]), [])
        own += [(float(row["start"]), float(row["end"]), row["label"])] if row["label"] else []
    return marks


def scored(name: str, found: Marks, truth: Marks, overlap: float | None = None) -> Score:
    ranges = {video: [event[:3] for event in own] for video, own in found.items()}
    return score_events(ranges, truth, overlap=overlap or SETS[name][0], **SETS[name][1]).overall


def shared(one: tuple, other: tuple) -> float:
    return max(min(one[1], other[1]) - max(one[0], other[0]), 0)


def partners(found: list[tuple], true: list[tuple], overlap: float = 0.25) -> dict[tuple, tuple]:
    """For each true event that was found, the event that fits it best."""
    pairs = {}
    for mark in true:
        fits = [
            (shared(e, mark) / (max(e[1], mark[1]) - min(e[0], mark[0])), e) for e in found if e[2] == mark[2]
        ]
        if fits and max(fits)[0] >= overlap:
            pairs[mark] = max(fits)[1]
    return pairs


def outcomes(name: str, found: Marks, truth: Marks) -> np.ndarray:
    """(events, 2): the probability of each event that is counted, and whether it is right at 0.25."""
    rows = []
    for video, own in found.items():
        right, labelled = (
            set(partners(own, truth[video]).values()),
            [m for m in truth[video] if m[2] != "active"],
        )
        for event in own:
            if (
                name != "overhead"
                or sum(shared(event, mark) for mark in labelled) > (event[1] - event[0]) / 2
            ):
                rows.append((event[3], event in right))
    return np.array(rows, float)


def calibration_error(judged: np.ndarray) -> float:
    """The mean gap between the probabilities and the share that is right, in five bins of equal width."""
    chances, right = judged.T
    return float(
        np.abs(np.bincount((5 * chances).astype(int).clip(max=4), chances - right)).sum() / len(judged)
    )


def find(recognizer: runner.Recognizer, videos: Marks) -> Marks:
    """The events that are counted, which leaves out the unknown ones."""
    events = {
        video: [e for e in recognizer.find(video).record.events if e.label != "unknown"] for video in videos
    }
    return {video: [(e.start, e.end, e.label, e.probability) for e in own] for video, own in events.items()}


def accuracy(name: str, folder: Path, extractor: FeatureExtractor) -> Iterator[tuple[str, str]]:
    part = "test" if (folder / "test.csv").exists() and "--tune" not in sys.argv else "tune"
    truth, recognizer = read_marks(folder / f"{part}.csv"), runner.Recognizer(folder / "teach.csv", extractor)
    found, report = find(recognizer, truth), recognizer.report()
    loose, tight = (scored(name, found, truth, overlap) for overlap in (0.25, 0.5))
    yield (
        f"{part}: frame accuracy / F1 at 0.25 / at 0.5",
        f"{loose.frame_accuracy:.1f} / {loose.f1:.1f} / {tight.f1:.1f}",
    )
    plain = find_plainly(extractor, read_marks(folder / "teach.csv"), truth)
    yield (
        "the baseline's F1 at 0.25 / at 0.5",
        " / ".join(f"{scored(name, plain, truth, o).f1:.1f}" for o in (0.25, 0.5)),
    )
    estimate = report.interval and "{:.0f} ({:.0f} to {:.0f})".format(report.score, *report.interval)
    yield "the F1 that `teach` expected", estimate or "can't be estimated"

    pairs = {video: partners(found[video], truth[video]) for video in truth}
    timed = [(m, e) for own in pairs.values() for m, e in own.items() if name != "urfall" or m[2] == "fall"]
    yield "median error of an onset, s", f"{np.median([abs(m[0] - e[0]) for m, e in timed]):.2f}"
    yield (
        "found from 0.0 s, though over 0.2 s later",
        f"{sum(e[0] == 0 and m[0] > 0.2 for m, e in timed)} of {len(timed)}",
    )
    judged = outcomes(name, found, truth)
    yield "mean probability / share right", "{:.2f} / {:.2f}".format(*judged.mean(axis=0))
    yield "calibration error", f"{calibration_error(judged):.3f}"
    if name == "urfall":
        falls = [event for video in truth if not truth[video] for event in found[video] if event[2] == "fall"]
        yield "falls in the videos where nothing happens", str(len(falls))
    if name == "gestures":
        repeats = [(v, a, b) for v in truth for a, b in pairwise(truth[v]) if a[2] == b[2]]
        apart = sum(len({pairs[v].get(a), pairs[v].get(b)} - {None}) == 2 for v, a, b in repeats)
        yield "back-to-back repeats counted apart", f"{apart} of {len(repeats)}"
        yield from untaught(folder, extractor, truth)


def untaught(folder: Path, extractor: FeatureExtractor, truth: Marks) -> Iterator[tuple[str, str]]:
    """Each class in turn is left out of the teaching. An event found in one of its occurrences is wrong."""
    chances = []
    for label in sorted({mark[2] for own in truth.values() for mark in own})[: 1 if QUICK else None]:
        strange = {v: marks for v, own in truth.items() if (marks := [m for m in own if m[2] == label])}
        found = find(runner.Recognizer(folder / "teach.csv", extractor, ignore=[label]), strange)
        for video, marks in strange.items():
            chances += [
                max((e[3] for e in found[video] if shared(e, m) > (e[1] - e[0]) / 2), default=0)
                for m in marks
            ]
    yield (
        "an untaught class: counted as a taught one",
        f"{np.count_nonzero(chances)} of {len(chances)}",
    )
    yield f"those with a probability above {SURE}", f"{sum(np.array(chances) > SURE)} of {len(chances)}"


def example_data(scratch: Path) -> Path:
    """The drawn example, laid out as a set with a teaching and a tuning part."""
    write_example(folder := scratch / "gestures")
    shutil.copy(folder / "marks.csv", folder / "teach.csv")
    shutil.copy(folder / "truth.csv", folder / "tune.csv")
    return scratch


def extractor_of(model: str) -> FeatureExtractor:
    """With --quick it watches motion alone, which needs no download."""
    extractor = FeatureExtractor(model)
    extractor.stream = "motion" if QUICK else extractor.stream
    return extractor


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        data = example_data(Path(temporary)) if QUICK else data_folder()
        for model in [word for word in sys.argv[2:] if not word.startswith("--")] or ["fast"]:
            extractor = extractor_of(model)
            for name in (name for name in SETS if (data / name).exists()):
                print_table([f"`{name}`", f"`{model}`"], accuracy(name, data / name, extractor))
