"""From each window's scores to events, by a hidden Markov model.

An event passes through three phases: its beginning, middle and end. A step from an end back to a beginning is
a new event, which is how repeats of one action are counted apart. The states are each class's phases, in the
classes' order, and then the background.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

PHASES = 3
# These were chosen by tuning/event_constants.py.
EVIDENCE = 12.0  # the log-likelihood that one unit of a window's score is worth
UNSEEN = 0.3  # how often each class is taken to follow each other, besides the times that it was seen to
SKIP = 0.01  # the chance that an event shows no beginning, or no end
SHARPNESS = 7.0  # turns the scores into probabilities that match how often events are right


class Event(NamedTuple):
    """One occurrence of an action, in seconds. `probability` says how surely it is of that class."""

    start: float
    end: float
    label: str
    probability: float


def class_of_state(classes: int) -> NDArray[np.intp]:
    """Each state's class, where the background is the last: 2 -> [0, 0, 0, 1, 1, 1, 2]."""
    return np.arange(classes * PHASES + 1) // PHASES


def transition_matrix(steps: Sequence[float], followed: Iterable[tuple[int, int]] = ()) -> Floats:
    """The chance of going from the row's state to the column's in one step.

    Args:
        steps: how many steps each class usually lasts, and then the background; 0 for one that never occurs.
        followed: a pair of classes for each time that the second came after the first.
    """
    lengths, background = np.array(steps, float), len(steps) - 1
    follows = np.full((len(steps), len(steps)), UNSEEN, float)
    for before, after in followed:
        follows[before, after] += 1
    follows[:, lengths == 0] = follows[background, background] = 0
    follows /= follows.sum(axis=1, keepdims=True)

    owner = class_of_state(background)
    phase = np.arange(len(owner)) % PHASES
    is_action = owner != background
    enters = np.where(is_action, np.array([1 - SKIP, SKIP, 0])[phase], 1)
    ends = np.where(is_action, np.array([0, SKIP, 1])[phase], 1)
    leaves = 1 / np.maximum(lengths[owner] / np.where(is_action, PHASES, 1), 1.3)  # a state can always last
    onwards = np.diag((leaves * (1 - ends))[:-1], k=1)
    return np.diag(1 - leaves) + onwards + (leaves * ends)[:, None] * follows[np.ix_(owner, owner)] * enters


def forbidding(transitions: Floats, steps: Iterable[tuple[int, int]]) -> Floats:
    """`transitions`, where no event of a pair's first class is followed at once by one of its second."""
    owner, allowed = class_of_state(len(transitions) // PHASES), transitions.copy()
    is_return = np.tri(len(owner), k=-1, dtype=bool)  # within a class, only these steps start a new event
    for before, after in steps:
        allowed[(owner[:, None] == before) & (owner == after) & (is_return | (before != after))] = 0
    return allowed / allowed.sum(axis=1, keepdims=True)


def best_path(log_likelihoods: Floats, transitions: Floats) -> NDArray[np.intp]:
    """Viterbi's most probable state at each step: (steps, states), (states, states) -> (steps,)."""
    with np.errstate(divide="ignore"):
        arrivals = np.log(transitions).T  # (to, from)
    states = np.arange(len(transitions))
    best, came_from = log_likelihoods[0], np.zeros(log_likelihoods.shape, np.int16)
    for step in range(1, len(log_likelihoods)):
        ways = arrivals + best
        came_from[step] = ways.argmax(axis=1)
        best = ways[states, came_from[step]] + log_likelihoods[step]
    path = np.full(len(came_from), best.argmax())
    for step in range(len(path) - 1, 0, -1):
        path[step - 1] = came_from[step, path[step]]
    return path


def decode(scores: Floats, spans: Floats, transitions: Floats, classes: Sequence[str]) -> list[Event]:
    """The events in a run of windows, in order. Background gives none.

    Args:
        scores: (windows, states), each the share of a window's middle that is taken to be in a state.
        spans: (windows, 2), each window's start and end.
    """
    owner = class_of_state(len(classes))
    by_class = scores @ np.eye(len(classes) + 1)[owner]
    # A state has its class's score, plus its own lead over the class's other phases.
    evidence = by_class[:, owner] + scores - (by_class / np.bincount(owner))[:, owner]
    if transitions[:-1, -1].sum() == 0:  # there is no background
        evidence[:, -1] = by_class[:, -1] = -np.inf
    path = best_path(EVIDENCE * evidence, transitions)

    firsts = 1 + np.flatnonzero((owner[path[1:]] != owner[path[:-1]]) | (path[1:] < path[:-1]))
    # In full, the phases' leads would stretch each event into the background around it.
    leads = (evidence + by_class[:, owner]) / 2
    edges = [spans[0, 0], *_crossings(leads, spans.mean(axis=1), path, firsts), spans[-1, 1]]
    odds = np.exp(SHARPNESS * (by_class - by_class.max(axis=1, keepdims=True)))
    chances = odds[np.arange(len(path)), owner[path]] / odds.sum(axis=1)
    return [
        Event(float(start), float(end), classes[owner[states[0]]], float(own.mean()))
        for start, end, states, own in zip(
            edges, edges[1:], np.split(path, firsts), np.split(chances, firsts), strict=False
        )
        if owner[states[0]] < len(classes)
    ]


def _crossings(scores: Floats, middles: Floats, path: NDArray[np.intp], firsts: NDArray[np.intp]) -> Floats:
    """When each new event overtakes the old one, by their states' `scores`.

    That is sought within a step and a half of where the path changes, and never past the middle of an event.
    """
    old, new = path[firsts - 1, None], path[firsts, None]
    near = (firsts[:, None] + np.arange(-2, 2)).clip(0, len(path) - 1)  # (boundaries, 4)
    lead = scores[near, new] - scores[near, old]
    # Between two windows, the old event holds the share of the step for which the lead is below 0.
    left, right = lead[:, :-1], lead[:, 1:]
    held = (np.maximum(-left, 0) + np.maximum(-right, 0) + 1e-9) / (np.abs(left) + np.abs(right) + 2e-9)
    times = middles[near[:, 0]] + (held * np.diff(middles[near], axis=1)).sum(axis=1)
    changes = np.concatenate([middles[:1], (middles[firsts - 1] + middles[firsts]) / 2, middles[-1:]])
    room = 0.4 * np.diff(changes)
    return times.clip(changes[1:-1] - room[:-1], changes[1:-1] + room[1:])
