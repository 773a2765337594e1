"""Made-up recordings with features at 10 steps a second, for the tests of the event detector."""

from dataclasses import replace

import numpy as np
import torch

from fewshot.events.detector import EventDetector
from fewshot.events.recordings import Recording
from fewshot.events.scores import score_events

FPS = 10
LABELS = ["a", "b", "c", "d", "state", "click"]


def script(seed, count=18, pauses=0.6, labels="abc"):
    """Events of 2 to 3 s. Those with no pause between them may be repeats."""
    rng, time, marks = np.random.default_rng(seed), 4.0, []
    for label in rng.permutation(list(labels) * (count // len(labels))).tolist():
        marks.append((time, time := round(time + rng.uniform(2, 3), 2), label))
        time = round(time + rng.uniform(2, 5) * (rng.random() < pauses), 2)
    return marks


def filmed(marks, seed=0, duration=None, noise=0.15, **known):
    """`motion` drifts through each action and is level through a state. `scene` tells only the recording."""
    duration = duration or round(max(end for _, end, _ in marks) + 4)
    rng, times = np.random.default_rng(seed), (np.arange(round(duration * FPS)) + 0.5) / FPS
    motion = rng.normal(0, noise, (len(times), 2 * len(LABELS)))
    for start, end, label in marks:
        start, end = (start, end) if end > start else (start - 0.15, end + 0.15)
        inside = slice(*times.searchsorted([start, end]))
        angle = np.pi / 2 * (times[inside] - start) / (end - start) * (label != "state")
        motion[inside, 2 * LABELS.index(label) :][:, :2] += np.stack([np.cos(angle), np.sin(angle)], axis=1)
    scene = rng.normal(size=8) + rng.normal(0, 0.3, (len(times), 8))
    features = {"motion": torch.tensor(motion).float(), "scene": torch.tensor(scene).float()}
    return Recording(duration, marks, features=features, name=f"day {seed}", **known)


def day(seed, **options):
    return filmed(script(seed, **options), seed)


def marked(recording, events, **known):
    return replace(recording, events=events, **known)


def fit(*recordings):
    return EventDetector.fit(recordings, fps=FPS)


def f1(events, truth, overlap=0.5):
    found = {"": [event[:3] for event in events]}
    return score_events(found, {"": truth}, overlap=overlap, unmarked="background").overall.f1


def rows(features, first, stop=None):
    return {name: part[first:stop] for name, part in features.items()}


def assert_same(events, others, shift=0.0, tolerance=1e-3):
    assert [event.label for event in events] == [event.label for event in others]
    first, second = (np.array([(e.start, e.end, e.probability) for e in own]) for own in (events, others))
    np.testing.assert_allclose(first + np.array([shift, shift, 0]), second, atol=tolerance, rtol=0)
