"""How far a detector can be trusted: the events that it finds in held-out time, against the marked ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from fewshot.events.decoding import CUES, Integers, Lane
from fewshot.events.likeness import templates_of
from fewshot.events.matching import match_ranges
from fewshot.events.recordings import Flags, covered
from fewshot.events.scores import DOUBTFUL
from fewshot.events.targets import Targets
from fewshot.events.viterbi import Floats

OVERLAP = 0.25  # the intersection over union from which a found event matches a marked one
_LEAST_EVENTS = 4  # fewer held-out events say next to nothing
_TAILS = (0.025, 0.975)


@dataclass(frozen=True)
class Trust:
    """Scores in percent, of fits that each lacked the recordings or stretches that they were scored on.

    Attributes:
        f1: of the events, at an overlap of 0.25.
        low, high: its 95% interval.
        frame_accuracy: the share of the steps that got the right label, or rightly none.
        events: the marked events that were scored.
        by_class: each class's F1, or None if no fit could have learned it without the example at hand.
    """

    f1: float
    low: float
    high: float
    frame_accuracy: float
    events: int
    by_class: dict[str, float | None]


class HeldOut(NamedTuple):
    """The events that a lane finds in held-out scores. The first arrays have a row for each."""

    events: Integers  # (found, 3): the first step, the stop and the class
    cues: Floats  # (found, cues)
    overlaps: Floats  # with the marked event that it matches, or 0
    spill: Floats  # (found, 2): the steps that it starts too early and ends too late, if beside background
    untaught: Flags  # it lies mostly in an event whose class the fit lacked
    owners: Integers  # (steps,): the class that each step got


def held_out_events(lane: Lane, scores: Floats, leading: NDArray[np.float32], targets: Targets) -> HeldOut:
    """Decodes `scores` (steps, columns). Events that lie mostly in unknown time are left out."""
    decoded = [lane.decode(scores[bound]) for bound in targets.bounds]
    firsts = np.concatenate(
        [one.firsts + bound.start for one, bound in zip(decoded, targets.bounds, strict=True)]
    )
    owners, lengths = np.concatenate([one.owners for one in decoded]), np.diff(firsts, append=len(scores))

    def mean(values: Floats | Flags) -> Floats:
        return (np.add.reduceat(values.astype(float), firsts).T / lengths).T

    lacking = covered(targets.events[~targets.testable, :2], len(scores))
    is_known = targets.stands_for > 0
    kept = (owners < targets.background) & (mean(is_known) >= 0.5)
    events = np.stack([firsts, firsts + lengths, owners], axis=1)[kept]
    each = zip(decoded, targets.bounds, strict=True)
    tallies = np.concatenate([lane.tallies(one, leading[bound]) for one, bound in each])[kept]
    cues, folds = np.zeros((len(events), len(CUES))), targets.folds[(events[:, 0] + events[:, 1]) // 2]
    for fold in np.unique(folds).tolist():
        lacking_fold = replace(lane, templates=templates_of(leading, targets.shares(fold), len(lane.classes)))
        cues[folds == fold] = lacking_fold.cues(tallies[folds == fold], events[folds == fold, 2])
    partners, overlaps = _matched(events, targets.events)
    spill = (targets.events[partners, :2] - events[:, :2]) * [1, -1]
    beside = np.pad(owners == targets.background, 1)
    in_background = np.stack([beside[:-2], beside[2:]], axis=1)[kept] & (partners >= 0)[:, None]
    untaught, by_step = mean(lacking)[kept] >= 0.5, np.repeat(owners, lengths)
    return HeldOut(events, cues, overlaps, np.where(in_background, spill, np.nan), untaught, by_step)


def trust_of(lanes: Sequence[tuple[Lane, Targets, HeldOut]]) -> Trust | None:
    """None if too few classes have a second example, against which the first could be tested."""
    by_class: dict[str, float | None] = {}
    totals, cases, scored, marks, right, steps = np.zeros(3), 0, 0, 0, 0.0, 0.0
    for lane, targets, found in lanes:
        true, is_matched = targets.events[targets.testable], found.overlaps > 0
        is_doubtful = lane.probability(found.cues) < DOUBTFUL
        is_counted = ~found.untaught & ~is_doubtful
        kinds = true, found.events[is_counted], found.events[is_matched & is_counted]
        counts = np.array([_counted(events, targets) for events in kinds])
        by_class |= {
            label: _f1(*own) if own[0] else None for label, own in zip(lane.classes, counts.T, strict=True)
        }
        totals += counts.sum(axis=1)
        cases += len(true) + int((~is_matched & is_counted).sum())
        scored, marks = scored + len(true), marks + len(targets.events)
        weights = targets.stands_for * np.isin(targets.owners, [*true[:, 2], targets.background])
        owners = np.where(
            covered(found.events[is_doubtful, :2], len(weights)), targets.background, found.owners
        )
        right, steps = right + weights @ (owners == targets.owners), steps + weights.sum()
    if scored < max(_LEAST_EVENTS, marks / 2):
        return None
    # Each case is a match, a miss or a false event. With J the matches' share, F1 is 2 J / (1 + J).
    f1 = _f1(*totals)
    matches = cases * f1 / (200 - f1)
    low, high = (200 * j / (1 + j) for j in betaincinv(matches + 0.5, cases - matches + 0.5, _TAILS).tolist())
    return Trust(
        f1, min(low, f1), max(high, f1), float(100 * right / steps), scored, dict(sorted(by_class.items()))
    )


def _counted(events: Integers, targets: Targets) -> Floats:
    """The events of each class. Where the recordings were sampled, one stands for several."""
    weights = targets.stands_for[(events[:, 0] + events[:, 1]) // 2].clip(min=1)
    return np.bincount(events[:, 2], weights, targets.background).astype(float)


def _f1(true: float, found: float, matched: float) -> float:
    return min(float(200 * matched / (true + found)), 100.0)


def _matched(found: Integers, true: Integers) -> tuple[Integers, Floats]:
    """For each found event, the marked one that it matches, or -1; and their intersection over union."""
    partners = np.full(len(found), -1)
    for owner in np.unique(true[:, 2]):
        ours, theirs = np.flatnonzero(found[:, 2] == owner), np.flatnonzero(true[:, 2] == owner)
        pairs = match_ranges(found[ours, :2], true[theirs, :2], OVERLAP)
        partners[ours[pairs[:, 0]]] = theirs[pairs[:, 1]]
    starts, stops = np.sort([found[:, :2], true[partners, :2]], axis=0).transpose(2, 0, 1)
    return partners, (stops[0] - starts[1]) / (stops[1] - starts[0]) * (partners >= 0)
