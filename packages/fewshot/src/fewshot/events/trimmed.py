"""What to learn from trimmed clips, which show no pauses and no transitions.

The windows at a clip's start, middle and end stand for the phases. One frame of it, held still, stands for a
pause.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from fewshot.events.decoding import PHASES, forbidding, transition_matrix
from fewshot.events.lessons import Lessons, Recording
from fewshot.events.regression import vectors
from fewshot.events.windows import Span, Windows
from fewshot.features import Features

# Each window costs as much to embed as a clip, and more than these add little.
_CLIPS_A_CLASS, _MOST_STILLS = 3, 20
_ONE_FRAME = 0.001  # seconds
# A class is taken to be still if its distance to the still frames is under this share of the furthest
# class's, or of the features' own length.
_OF_FURTHEST, _OF_LENGTH = 0.5, 0.25


def from_clips(clips: Sequence[Recording], classes: Sequence[str], windows: Windows) -> Lessons:
    """Three windows of a few clips of each class, and still frames of some."""
    members = defaultdict(list)
    for number, clip in enumerate(clips):
        members[clip.events[0][2]].append(number)
    chosen = [number for label in classes for number in _spread(members[label], _CLIPS_A_CLASS)]
    examples: list[tuple[int, Span, int]] = []  # a clip's number, a span of it, and its state
    for number in chosen:
        duration, first_state = clips[number].duration, PHASES * classes.index(clips[number].events[0][2])
        length = min(windows.length, 0.75 * duration)  # in a brief clip, the phases must still differ
        for phase, start in enumerate(np.linspace(0, duration - length, PHASES).round(3).tolist()):
            examples.append((number, (start, min(round(start + length, 3), duration)), first_state + phase))
    for number in _spread(chosen, _MOST_STILLS):
        middle = round(clips[number].duration / 2, 3)
        examples.append((number, (middle, middle + _ONE_FRAME), PHASES * len(classes)))
    examples.sort()
    steps = [np.mean([clips[n].duration for n in members[label]]) / windows.step for label in classes]
    return Lessons(
        windows=[(number, span) for number, span, _ in examples],
        rows=np.arange(len(examples))[:, None].repeat(3, axis=1),  # a clip has nothing around it
        targets=np.eye(PHASES * len(classes) + 1)[[state for *_, state in examples]],
        assumed=np.zeros(len(examples), bool),
        transitions=transition_matrix([*steps, np.mean(steps)]),
    )


def without_stills_if_alike(lessons: Lessons, features: Features) -> Lessons:
    """Drops the still frames where a class is itself still, such as a posture or the user's own "pause"."""
    points = torch.cat(vectors(features), dim=1)
    owner = torch.from_numpy(lessons.targets.argmax(axis=1) // PHASES)
    is_still = owner == owner.max()
    distances = torch.cdist(points[~is_still], points[is_still]).amin(dim=1)
    by_class = torch.stack([distances[owner[~is_still] == n].median() for n in range(int(owner.max()))])
    if by_class.min() > max(_OF_FURTHEST * by_class.max(), _OF_LENGTH * points.norm(dim=1).mean()):
        return lessons
    kept, background = ~is_still.numpy(), int(owner.max())
    return replace(
        lessons,
        rows=lessons.rows[kept],
        targets=lessons.targets[kept],
        assumed=lessons.assumed[kept],
        transitions=forbidding(lessons.transitions, ((n, background) for n in range(background))),
    )


def _spread(items: Sequence[int], most: int) -> list[int]:
    """At most `most` of the items, evenly spaced: 2 of [4, 5, 6, 7] -> [4, 6]."""
    count = min(len(items), most)
    return [items[index * len(items) // count] for index in range(count)]
