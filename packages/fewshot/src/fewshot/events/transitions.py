"""A lane's states, and the chances of moving between them, from the examples' lengths and order."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fewshot.events.decoding import Integers
from fewshot.events.excerpts import Marked
from fewshot.events.viterbi import Floats

PHASES = 4
MOST_LINKS = 4  # states in the chain of one phase
LEAST_SHARE = 0.5  # of a class's briefest example that any of its events must last
UNSEEN = 0.1  # how often each class is taken to follow each other, besides the times that it was seen to
BACKGROUND_SECONDS = 2.0  # how long the background is taken to last
LATE_OPENING = -50.0  # the log of the chance that a recording starts within an event
_TOUCHING = 0.5  # seconds between two marks, under which one follows the other directly


class Habits(NamedTuple):
    """What the marks say of a lane's classes."""

    lengths: list[list[float]]  # of each class's events, in steps
    followed: Floats  # (classes + 1, classes + 1): how often the column's came after the row's

    @property
    def usual(self) -> list[float]:
        """Each class's geometric mean length, in steps."""
        return [float(np.exp(np.log(own).mean())) for own in self.lengths]


def habits_of(marked: Sequence[Marked], classes: Sequence[str], step: float) -> Habits:
    """One event follows another only if the time between them is known."""
    background, index = len(classes), {label: number for number, label in enumerate(classes)}
    habits = Habits([[] for _ in classes], np.zeros((background + 1, background + 1)))
    for origin in marked:
        marks = [mark for mark in origin.marks if mark.label in index]
        for start, end, label in marks:
            habits.lengths[index[label]].append(end - start)
        for earlier, later in pairwise(marks):
            if (later.start - earlier.end) * step <= _TOUCHING:
                habits.followed[index[earlier.label], index[later.label]] += 1
            elif origin.knowledge.known[earlier.steps.stop : later.steps.start].all():
                habits.followed[index[earlier.label], background] += 1
                habits.followed[background, index[later.label]] += 1
    return habits


def chain_states(
    habits: Habits, repeats: Sequence[bool], has_background: bool, step: float
) -> tuple[Integers, Floats, Floats]:
    """The `columns`, `transitions` and `opening` of a `Lane`.

    `repeats` says for each class whether one of its events may follow another at once.
    """
    background = len(habits.lengths)
    follows = habits.followed + UNSEEN
    np.fill_diagonal(follows, follows.diagonal() * [*repeats, False])
    follows[:, background] *= has_background
    follows /= follows.sum(axis=1, keepdims=True).clip(min=1e-9)

    chains = [_chain(own) for own in habits.lengths]
    columns = np.concatenate([*(PHASES * n + own for n, own in enumerate(chains)), [PHASES * background]])
    owners = columns // PHASES
    leaves = [min(0.8, len(own) / usual) for own, usual in zip(chains, habits.usual, strict=True)]
    leaving = np.array([*leaves, min(step / BACKGROUND_SECONDS, 0.5)])[owners]
    is_first, is_last = np.diff(owners, prepend=-1) > 0, np.diff(owners, append=background + 1) > 0
    transitions = np.diag(1 - leaving) + np.diag((leaving * ~is_last)[:-1], k=1)
    transitions[np.ix_(is_last, is_first)] += leaving[is_last, None] * follows
    return columns, transitions, np.where(is_first, 0, LATE_OPENING)


def _chain(lengths: Sequence[float]) -> Integers:
    """The phase of each of a class's states. Events of a few steps skip some phases."""
    briefest = float(np.quantile(lengths, 0.1, method="lower"))
    states = PHASES * min(int(briefest * LEAST_SHARE / PHASES), MOST_LINKS)
    states = states or int(np.clip(np.median(lengths) * 0.75, 2, PHASES))
    return (2 * np.arange(states) + 1) * PHASES // (2 * states)
