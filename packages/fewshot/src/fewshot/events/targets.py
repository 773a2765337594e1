"""What a lane's regression learns from: each step's target, which steps are fitted, and their folds."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from fewshot.events.decoding import Integers
from fewshot.events.excerpts import Excerpt, spread
from fewshot.events.recordings import Flags
from fewshot.events.transitions import PHASES
from fewshot.events.viterbi import Floats

FOLDS = 5
MOST_ROWS = 2_400  # that are fitted. Neighbouring steps are so alike that more add little
PLENTY = 0.5  # the background's weight is its length over a class's, to this power
_BACKGROUND_WEIGHTS = (0.3, 4.0)  # at least and at most, where each class has 1
_BLEND = 0.5  # the width, in phases, over which one phase's target gives way to the next


@dataclass(frozen=True)
class Targets:
    """A lane's view of all excerpts, laid end to end."""

    phases: Floats  # (steps, columns): each step's shares of the phases and the background
    owners: Integers  # (steps,): its class, where the background is the last
    stands_for: Floats  # (steps,): as in `Excerpt`, so 0 where nothing is learned
    checked: Flags  # (steps,)
    bounds: list[slice]  # the steps of each excerpt
    events: Integers  # (events, 3): the first step, the stop and the class of each marked event
    folds: Integers  # (steps,)

    @classmethod
    def of(cls, excerpts: Sequence[Excerpt], classes: Sequence[str], others: Collection[str] = ()) -> Self:
        """For the lane of `classes`. `others` are the classes of the other lanes."""
        stops = np.cumsum([len(excerpt) for excerpt in excerpts]).tolist()
        bounds = [slice(stop - len(own), stop) for own, stop in zip(excerpts, stops, strict=True)]
        stands_for = np.concatenate([excerpt.stands_for for excerpt in excerpts])
        phases, owners = np.zeros((stops[-1], PHASES * len(classes) + 1)), np.full(stops[-1], len(classes))
        phases[:, -1] = 1
        events = []
        for excerpt, bound in zip(excerpts, bounds, strict=True):
            for mark in (mark for mark in excerpt.marks if mark.label in classes):
                steps = np.arange(max(mark.steps.start, 0), min(mark.steps.stop, len(excerpt)))
                progress = PHASES * (steps + 0.5 - mark.start) / (mark.end - mark.start)
                shares = softmax(-(((progress[:, None] - np.arange(PHASES) - 0.5) / _BLEND) ** 2) / 2, axis=1)
                owner, steps = classes.index(mark.label), steps + bound.start
                phases[steps], owners[steps] = 0, owner
                phases[steps, PHASES * owner : PHASES * (owner + 1)] = shares
                if len(learned := steps[stands_for[steps] > 0]):
                    events.append((learned[0], learned[-1] + 1, owner))
        is_background = owners == len(classes)
        unseen = is_background & np.concatenate([_unseen(excerpt, others) for excerpt in excerpts])
        if stands_for[is_background & ~unseen].any():  # with no background, it would find events everywhere
            stands_for[unseen] = 0
        table = np.array(events, np.intp).reshape(-1, 3)
        checked = np.concatenate([excerpt.checked for excerpt in excerpts])
        return cls(phases, owners, stands_for, checked, bounds, table, _folds(excerpts, bounds, table))

    @property
    def background(self) -> int:
        """The number that stands for the background in `owners`."""
        return self.phases.shape[1] // PHASES

    @property
    def has_background(self) -> bool:
        return bool(self.stands_for[self.owners == self.background].any())

    @property
    def testable(self) -> Flags:
        """(events,): whether an event's class has an example outside the event's fold."""
        return _testable(self.events, self.folds)

    def shares(self, without: int | None = None) -> Floats:
        """`phases` of the classes alone, which is 0 where nothing is learned, and in the fold `without`."""
        return self.phases[:, :-1] * ((self.stands_for > 0) & (self.folds != without))[:, None]

    def fitted_rows(self) -> tuple[Integers, Floats]:
        """An even spread of each class's steps, and how much each step counts.

        The classes count equally. The background counts more where there is much of it, since false events
        then have many chances, and less where it is only the slack between marks.
        """
        learned = self.stands_for > 0
        amounts = np.bincount(self.owners, self.stands_for, self.background + 1)
        plenty = np.clip((amounts[-1] / amounts[:-1].mean()) ** PLENTY, *_BACKGROUND_WEIGHTS)
        most = max(MOST_ROWS // (self.background + 2), 40)
        rows, importance = [], []
        for owner in range(self.background + 1):
            share, weight = (2, plenty) if owner == self.background else (1, 1)
            rows += (taken := spread(np.flatnonzero(learned & (self.owners == owner)).tolist(), share * most))
            # A class with only a few steps would otherwise make each of them count for very much.
            importance += [weight / (len(taken) + 5)] * len(taken)
        order = np.argsort(rows)
        return np.array(rows)[order], np.array(importance)[order]


def _unseen(excerpt: Excerpt, others: Collection[str]) -> Flags:
    """The steps that were looked at for nothing but some of the labels `others`."""
    for_others, for_own = np.zeros((2, len(excerpt)), bool)
    for label, steps in excerpt.origin.knowledge.spot_checks.items():
        (for_others if label in others else for_own)[steps[excerpt.first :][: len(excerpt)].nonzero()] = True
    return for_others & ~for_own


def _folds(excerpts: Sequence[Excerpt], bounds: Sequence[slice], events: Integers) -> Integers:
    """Whole sources, if most events then have their class in another fold; else stretches of a few events."""
    shown: dict[Hashable, set[str]] = defaultdict(set)
    for excerpt in excerpts:
        shown[excerpt.origin.source] |= {mark.label for mark in excerpt.marks}
    # Sources with the same labels are dealt out in turn, so that each label is in many folds.
    dealt = {source: n % FOLDS for n, source in enumerate(sorted(shown, key=lambda one: sorted(shown[one])))}
    folds = np.repeat([dealt[excerpt.origin.source] for excerpt in excerpts], list(map(len, excerpts)))
    if _testable(events, folds).sum() >= len(events) / 2 or len(events) < 2:
        return folds
    openers = np.array(spread(range(1, len(events)), 2 * FOLDS - 1))
    stops, starts = events[openers - 1, 1], events[openers, 0]
    excerpt_starts = np.array([bound.start for bound in bounds])
    own_start = excerpt_starts[excerpt_starts.searchsorted(starts, side="right") - 1]
    cuts = np.sort(np.where(own_start >= stops, own_start, (stops + starts) // 2))
    return cuts.searchsorted(np.arange(len(folds)), side="right") % FOLDS


def _testable(events: Integers, folds: Integers) -> Flags:
    own_folds = folds[(events[:, 0] + events[:, 1]) // 2].tolist()
    spread_over = Counter(owner for owner, _ in set(zip(events[:, 2].tolist(), own_folds, strict=True)))
    return np.array([spread_over[owner] > 1 for owner in events[:, 2].tolist()], bool)
