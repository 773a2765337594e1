"""What held-out scores say of a lane: how sure its steps and events are, and how far its events spill over.

Each estimate starts from a value that suits most recordings, and moves away as far as the examples bear out.
"""

import numpy as np
from scipy.special import expit, log_softmax

from fewshot.events.excerpts import spread
from fewshot.events.recordings import Flags
from fewshot.events.targets import Targets
from fewshot.events.trust import HeldOut
from fewshot.events.viterbi import Floats

# These were chosen by tuning/event_constants.py.
SHARPNESS = 7.0  # the log-odds that a step's score of 1 is usually worth
# The usual weights of an event's CUES in its log-odds, and the constant. An action that was never taught may
# beat every other class, but it seldom also scores high, keeps the phases' order and is like the examples.
# The fits hardly decide the weight of `lead`, so it is held high, against lookalikes that lack the phases.
PRIOR = (0.0, 4.9, 8.0, -7.5, 4.2, -2.5)
FREEDOM = 0.5  # the standard deviation of the log-odds by which one detector differs from that
DOUBT = 2.0  # the held-out events at which half of their overshoot is believed
# An event has even odds at best if it fits this many standard deviations worse than the held-out right ones.
_OUTLIER = 3.0
_LEAST_RIGHT, _LEAST_SPREAD = 4, 0.8  # the events that this takes, and their least deviation in log-odds
_SHARPNESS_FREEDOM, _SAMPLE = 0.4, 600  # the standard deviation of its logarithm; and the steps that judge it


def sharpness_of(by_class: Floats, targets: Targets) -> float:
    """The factor that makes the softmax of held-out scores (steps, classes + 1) match the steps' classes."""
    tested = targets.events[targets.testable]
    judged = np.isin(targets.owners, [*tested[:, 2], targets.background]) & (targets.stands_for > 0)
    if not len(tested):
        return SHARPNESS
    rows, logs = spread(np.flatnonzero(judged).tolist(), _SAMPLE), np.linspace(-1, 1, 21)
    chances = log_softmax(SHARPNESS * np.exp(logs)[:, None, None] * by_class[rows], axis=2)
    fit = chances[:, np.arange(len(rows)), targets.owners[rows]].mean(axis=1)
    # An event's steps are so alike that each event counts as one observation.
    return SHARPNESS * float(
        np.exp(logs[(len(tested) * fit - (logs / _SHARPNESS_FREEDOM) ** 2 / 2).argmax()])
    )


def calibrated(found: HeldOut, overlooked: Flags) -> Floats:
    """The `calibration` of a lane: PRIOR, with the constant that logistic regression finds most probable.

    Events in steps that may have been `overlooked` count neither as right nor as wrong.
    """
    judged = ~found.untaught & ~overlooked[(found.events[:, 0] + found.events[:, 1]) // 2]
    odds, right, shift = found.cues[judged] @ PRIOR[:-1] + PRIOR[-1], found.overlaps[judged] > 0, 0.0
    for _ in range(30):  # Newton's method with the largest possible curvature, which never overshoots
        shift += ((right - expit(odds + shift)).sum() - shift / FREEDOM**2) / (len(odds) / 4 + 1 / FREEDOM**2)
    if right.sum() >= _LEAST_RIGHT:
        # Where all right events fit alike, one that fits far worse is likely to be something else.
        shift = min(shift, _OUTLIER * max(odds[right].std(), _LEAST_SPREAD) - odds[right].mean())
    return np.array([*PRIOR[:-1], PRIOR[-1] + shift])


def overshoot_of(found: HeldOut, classes: int) -> Floats:
    """The `overshoot` of a lane: the median of each class's held-out events, less where they are few."""
    overshoot = np.zeros((classes, 2))
    for owner, side in np.ndindex(classes, 2):
        spill = found.spill[found.events[:, 2] == owner, side]
        if len(spill := spill[~np.isnan(spill)]):
            # An event is never widened, since it could then run into the one before it.
            overshoot[owner, side] = max(np.median(spill), 0) * len(spill) / (len(spill) + DOUBT)
    return overshoot
