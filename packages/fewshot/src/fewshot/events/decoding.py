"""From each step's scores to a lane's events, by a hidden Markov model.

An event passes through a few phases, from its beginning to its end, and each phase is a short chain of
states, which gives the event a least length. A move from an end back to a beginning is a new event, which is
how repeats of one action are counted apart. A lane's scores have a column for each phase of each class, and a
last one for the background.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array
from scipy.special import expit, softmax

from fewshot.events.likeness import likeness
from fewshot.events.viterbi import IMPOSSIBLE, Floats, best_path

Integers = NDArray[np.intp]

# How well a step fits its segment: its class's probability and score, its phase's lead over the class's other
# phases, and the score of the best other class. An event's cues are its steps' means, and its `likeness`.
CUES = ("probability", "score", "lead", "rival", "likeness")


class Event(NamedTuple):
    """One occurrence of an action, in seconds. `probability` is the chance that it is right."""

    start: float
    end: float
    label: str
    probability: float


class Segments(NamedTuple):
    """A path cut into its events and stretches of background. Times are in steps."""

    path: Integers  # (steps,) of states
    firsts: Integers  # each segment's first step
    owners: Integers  # each segment's class; the background is the last
    borders: Floats  # where each segment gives way to the next, between steps
    cues: Floats  # (steps, CUES but the last)


@dataclass(frozen=True)
class Lane:
    """Classes that exclude each other, and the model of how they follow each other."""

    classes: list[str]
    columns: Integers  # (states,): the column of the scores that each state shows
    transitions: Floats  # (states, states)
    opening: Floats  # (states,): the log of each one's chance at a recording's first step
    evidence: float  # the log-likelihood that one unit of a step's score is worth
    sharpness: float  # the same, for the probabilities of one step by itself
    # (classes, 2): the steps by which an event's start and end would spill over into the background beside it
    overshoot: Floats | None = None
    calibration: Floats | None = None  # (CUES + 1,): from an event's cues to its log-odds
    templates: Floats | None = None  # (classes, phases, descriptors, components): see `likeness`

    @property
    def width(self) -> int:
        """The number of columns in its scores."""
        return int(self.columns[-1]) + 1

    @property
    def phases(self) -> int:
        """How many each class has."""
        return (self.width - 1) // len(self.classes)

    @cached_property
    def owners(self) -> Integers:
        """(states,): each state's class, where the background is the last."""
        return self.columns // self.phases

    @cached_property
    def has_background(self) -> bool:
        return bool(self.transitions[:-1, -1].any())

    def by_class(self, scores: Floats) -> Floats:
        """(steps, columns) -> (steps, classes + 1), the sum of each one's phases."""
        summed = scores @ np.eye(len(self.classes) + 1)[np.arange(self.width) // self.phases]
        if not self.has_background:
            summed[:, -1] = IMPOSSIBLE
        return summed

    def chances(self, scores: Floats) -> Floats:
        """(steps, columns) -> (steps, classes + 1): the probabilities of each step by itself."""
        return softmax(self.sharpness * self.by_class(scores), axis=1)

    def decode(self, scores: Floats, first_state: int | None = None) -> Segments:
        """The best path through `scores` (steps, columns), from `first_state` if that is settled."""
        by_class, phases = self.by_class(scores), self.phases
        of_class = by_class[:, np.arange(self.width) // phases]
        # A phase has its class's score, plus its own lead over the class's other phases.
        leads = scores - of_class / phases
        leads[:, -1] = 0
        opening = self.opening
        if first_state is not None:
            opening = np.where(np.arange(len(opening)) == first_state, 0, IMPOSSIBLE)
        path = best_path((self.evidence * (of_class + leads))[:, self.columns], self.transitions, opening)

        owner, shown, steps = self.owners[path], self.columns[path], np.arange(len(path))
        changes = 1 + np.flatnonzero((owner[1:] != owner[:-1]) | (path[1:] < path[:-1]))
        # In full, the phases' leads would stretch each event into the background around it.
        borders = _crossings(of_class + leads / 2, shown, changes)
        chance = softmax(self.sharpness * by_class, axis=1)[steps, owner]
        own, by_class[steps, owner] = by_class[steps, owner], -1
        cues = np.stack([chance, own, leads[steps, shown], by_class.max(axis=1)], axis=1)
        firsts = np.concatenate([[0], changes])
        return Segments(path, firsts, owner[firsts], borders, cues)

    def tallies(self, segments: Segments, leading: NDArray[np.float32], stop: int | None = None) -> Floats:
        """For each phase of each segment, up to the step `stop`: the sums of 1, the cues and `leading`."""
        path, count = segments.path[:stop], len(segments.firsts) * self.phases
        steps = np.arange(len(path))
        numbers = segments.firsts.searchsorted(steps, side="right") - 1
        rows = numbers * self.phases + self.columns[path] % self.phases
        adding = csc_array(
            (np.ones(len(path), np.float32), rows, np.arange(len(path) + 1)), (count, len(path))
        )
        sums = adding.sum(axis=1)[:, None], adding @ segments.cues[:stop], adding @ leading[: len(path)]
        return np.concatenate(sums, axis=1).reshape(len(segments.firsts), self.phases, -1)

    def cues(self, tallies: Floats, owners: Integers) -> Floats:
        """(events, CUES), from the events' `tallies` and classes."""
        steps, cues, leading = np.split(tallies, [1, len(CUES)], axis=2)
        alike = np.zeros(len(owners))
        if self.templates is not None:
            templates = self.templates[owners]
            alike = likeness((leading / steps.clip(min=1)).reshape(templates.shape), templates)
        return np.column_stack([cues.sum(axis=1) / steps.sum(axis=1), alike])

    def probability(self, cues: Floats) -> Floats:
        """The chance that each event is right, from its cues."""
        if self.calibration is None:
            return cues[:, CUES.index("probability")]
        return expit(cues @ self.calibration[:-1] + self.calibration[-1])


def _crossings(scores: Floats, shown: Integers, changes: Integers) -> Floats:
    """When each new segment overtakes the old one, by the `scores` of the columns that they show.

    That is sought within a step and a half of where the path changes, and never past the middle of a segment.
    """
    old, new = shown[changes - 1, None], shown[changes, None]
    near = (changes[:, None] + np.arange(-2, 2)).clip(0, len(shown) - 1)  # (changes, 4)
    lead = scores[near, new] - scores[near, old]
    # Between two steps, the old segment holds the share of the way for which the lead is below 0.
    left, right = lead[:, :-1], lead[:, 1:]
    held = (np.maximum(-left, 0) + np.maximum(-right, 0) + 1e-9) / (np.abs(left) + np.abs(right) + 2e-9)
    times = near[:, 0] + 0.5 + (held * np.diff(near, axis=1)).sum(axis=1)
    room = 0.4 * np.diff(np.concatenate([[0.5], changes, [len(shown) - 0.5]]))
    return times.clip(changes - room[:-1], changes + room[1:])
