"""From how well an event fits to the chance that it is right, by logistic regression on held-out events."""

import numpy as np
from scipy.special import expit

from fewshot.events.trust import HeldOut
from fewshot.events.viterbi import Floats

# The weights of an event's cues, and the constant, where held-out events say nothing.
PRIOR = (0.0, 7.2, 19.5, -6.2, -2.55)
FREEDOM = 0.5  # the standard deviation of the log-odds by which one detector differs from that
DOUBT = 2.0  # the held-out events at which half of their overshoot is believed


def calibrated(found: HeldOut, classes: int) -> Floats:
    """The `calibration` of a lane."""
    taught = ~found.untaught
    odds = found.cues[taught] @ PRIOR[:-1] + PRIOR[-1]
    right = found.overlaps[taught] > 0
    shift = 0.0
    for _ in range(20):
        chances = expit(odds + shift)
        shift += ((right - chances).sum() - shift / FREEDOM**2) / (len(odds) / 4 + 1 / FREEDOM**2)
    return np.tile([*PRIOR[:-1], PRIOR[-1] + shift], (classes, 1))


def overshoot_of(found: HeldOut, classes: int) -> Floats:
    """The `overshoot` of a lane: the median of each class's held-out events, less where they are few."""
    overshoot = np.zeros((classes, 2))
    for owner, side in np.ndindex(classes, 2):
        spill = found.spill[found.events[:, 2] == owner, side]
        if len(spill := spill[~np.isnan(spill)]):
            # An event is never widened, since it could then run into the one before it.
            overshoot[owner, side] = max(np.median(spill), 0) * len(spill) / (len(spill) + DOUBT)
    return overshoot
