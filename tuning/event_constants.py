"""Chooses the constants of `fewshot.events`, on the teach and tune parts of the three sets of recordings.

    python tuning/event_constants.py DATA [MODEL]

It varies one constant at a time, leaves out one descriptor at a time, and fits the prior of the events'
probabilities. Each set is taught from its teach.csv and from a few other draws of its videos, and scored on
the rest. With 40 to 90 events a draw, a difference of under a point is noise.
"""

import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).parents[1] / "benchmarks"))

from measuring import QUICK, data_folder, print_table

# isort: split
import numpy as np
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from events import SETS, Marks, example_data, extractor_of, outcomes, read_marks, scored, shared
from fewshot import Event, EventDetector, Recording
from fewshot.events import (
    calibration,
    context,
    learning,
    likeness,
    reduction,
    regression,
    scores,
    targets,
    transitions,
)
from fewshot.events.decoding import CUES

CHOICES = [
    (regression, "PENALTY", (3e-4, 3e-3)),
    (reduction, "COMPONENTS", (20, 64)),
    (reduction, "APPEARANCE", (0.05, 0.5)),
    (reduction, "STEEPNESS", (0, 5)),
    (context, "STRETCH", (1, 1.5)),
    (context, "LONGEST", (2.5,)),
    (targets, "PLENTY", (0, 1)),
    (learning, "EVIDENCE", (15, 130)),
    (learning, "SCENE_DRIFT", (0, 1)),
    (learning, "ORDERED", (-1, 1)),
    (learning, "SUSPECT", (1,)),
    (likeness, "COMPONENTS", (6, 24)),
    (scores, "DOUBTFUL", (0, 0.3, 0.5)),
    (transitions, "UNSEEN", (0.01, 0.5)),
    (transitions, "LEAST_SHARE", (1,)),
    (transitions, "LATE_OPENING", (-8,)),
]
UNTAUGHT_WEIGHT = 0.3  # of an event of a class that was left out, where an event of a taught class has 1
Draw = tuple[str, Marks, Marks]  # a set's name, the videos to teach from, and those to score


def draws(data: Path) -> Iterator[Draw]:
    for name in (name for name in SETS if (data / name).exists()):
        teach, tune = (read_marks(data / name / f"{part}.csv") for part in ("teach", "tune"))
        both, first, rest = teach | tune, list(teach), list(tune)
        if QUICK:
            others = []
        elif name == "gestures":
            others = [about_one_of_each(tune, seed) for seed in (0, 1)]
        elif name == "urfall":
            others = [rest[0::2], rest[1::2]]
        else:  # the draws in which every class has an example
            others = [[rest[0], *rest[2:]], [first[1], *rest[1:3]], [*first[::2], *rest[::3]]]
        for chosen in (first, *others):
            yield name, {v: both[v] for v in chosen}, {v: both[v] for v in both if v not in chosen}


def about_one_of_each(marks: Marks, seed: int) -> list[str]:
    chosen, seen = [], set()
    for video in np.random.default_rng(seed).permutation(list(marks)).tolist():
        if len(new := {mark[2] for mark in marks[video]} - seen) >= max(len(marks[video]) - 1, 1):
            chosen, seen = [*chosen, video], seen | new
    return chosen


def taught(marks: Marks, streams: dict, without: str = "") -> EventDetector:
    recordings = []
    for video, own in marks.items():
        duration = len(next(iter(streams[video].values()))) / 10
        known, unknown = ([mark for mark in own if (mark[2] == without) == gone] for gone in (False, True))
        recordings.append(Recording(duration, known, guesses=unknown, features=streams[video], name=video))
    return EventDetector.fit(recordings, fps=10)


def counted(events: list[Event]) -> list[Event]:
    return [event for event in events if event.probability >= scores.DOUBTFUL]


def row(what: str, every: list[Draw], streams: dict) -> list[str]:
    """Each set's F1 at 0.25 and at 0.5, over its draws; and the mean of them all."""
    by_set: dict[str, list] = {}
    for name, teach, truth in every:
        detector = taught(teach, streams)
        found = {video: counted(detector.find(streams[video])) for video in truth}
        by_set.setdefault(name, []).append(
            [scored(name, found, truth, overlap).f1 for overlap in (0.25, 0.5)]
        )
    means = np.array([np.mean(own, axis=0) for own in by_set.values()])
    return [what, *(f"{loose:.1f} / {tight:.1f}" for loose, tight in means), f"{means.mean():.1f}"]


def rows(every: list[Draw], streams: dict) -> Iterator[list[str]]:
    yield row("as they are", every, streams)
    for module, name, values in CHOICES[: 1 if QUICK else None]:
        for value in values:
            with patch.object(module, name, value):
                yield row(f"{module.__name__.rpartition('.')[2]}.{name} {value:g}", every, streams)
    for left_out in list(next(iter(streams.values())))[: 1 if QUICK else None]:
        fewer = {
            video: {n: part for n, part in own.items() if n != left_out} for video, own in streams.items()
        }
        yield row(f"without {left_out}", every, fewer)


def with_cues(detector: EventDetector, features: dict) -> list[tuple]:
    """Each event, with its cues in place of its probability. Calibrating by one cue alone gives that cue."""
    found = []
    for weights in np.eye(len(CUES), len(CUES) + 1)[1:]:
        lanes = [replace(lane, calibration=weights) for lane in detector.lanes]
        found.append(replace(detector, lanes=lanes).find(features))
    return [(*same[0][:3], tuple(logit([e.probability for e in same]))) for same in zip(*found, strict=True)]


def prior(every: list[Draw], streams: dict) -> list[float]:
    """Logistic regression on the events of all draws, and on those found in a class that was left out."""
    cues, right, weights = [], [], []
    for name, teach, truth in every:
        detector = taught(teach, streams)
        for video in truth:
            events = with_cues(detector, streams[video])
            numbered = {video: [(*event[:3], number) for number, event in enumerate(events)]}
            for number, is_right in outcomes(name, numbered, truth):
                cues, right, weights = [*cues, events[int(number)][3]], [*right, is_right], [*weights, 1]
        for label in detector.classes[:: 2 if name != "gestures" else 3]:
            lacking = taught(teach, streams, without=label)
            for video, marks in truth.items():
                for event in with_cues(lacking, streams[video]):
                    if sum(shared(event, m) for m in marks if m[2] == label) > (event[1] - event[0]) / 2:
                        cues, right, weights = [*cues, event[3]], [*right, 0], [*weights, UNTAUGHT_WEIGHT]
    model = LogisticRegression(C=1e4, max_iter=1000).fit(cues, right, weights)
    return [*model.coef_[0], *model.intercept_]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        every = list(draws(example_data(Path(temporary)) if QUICK else data_folder()))
        extractor = extractor_of(sys.argv[2] if sys.argv[2:] else "fast")
        videos = {video for _, teach, truth in every for video in (*teach, *truth)}
        streams = {video: extractor.features(video)[""] for video in videos}
    print_table(
        ["F1 at 0.25 / 0.5", *dict.fromkeys(name for name, *_ in every), "mean"], rows(every, streams)
    )
    fitted = zip([*CUES[1:], "constant"], calibration.PRIOR[1:], prior(every, streams), strict=True)
    print_table(["PRIOR", "as it is", "fitted"], ([name, old, f"{new:.1f}"] for name, old, new in fitted))
