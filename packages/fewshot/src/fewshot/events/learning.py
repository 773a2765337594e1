"""Learning one lane: its regression, and from held-out scores, the settings of its decoding."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fewshot.events.calibration import calibrated, overshoot_of, sharpness_of
from fewshot.events.decoding import CUES, Lane
from fewshot.events.likeness import templates_of
from fewshot.events.recordings import Flags, covered
from fewshot.events.reduction import descriptor_weights
from fewshot.events.regression import Regression
from fewshot.events.targets import Targets
from fewshot.events.transitions import PHASES, Habits, chain_states
from fewshot.events.trust import HeldOut, held_out_events
from fewshot.events.viterbi import Floats

# These were chosen by tuning/event_constants.py.
EVIDENCE = 55.0  # how many independent observations the usual event counts as, against the transitions
SCENE_DRIFT = 0.3  # how far appearance may be off in another scene, relative to its spread in the examples
BELIEF = 4.0  # the held-out events at which they count as much as the descriptors' prior weights
ORDERED = (
    0.3  # the least correlation of held-out with true phases, in a class whose repeats are counted apart
)
SUSPECT = (
    0.25  # an unmarked event that scores above this quantile of the marked ones may have been overlooked
)
_CLEAR = 0.5  # the same as a score, where no marked event could be held out
_LONGEST_REPEAT = (
    8.0  # seconds. A longer class with a single example is taken for a state, which has no repeats
)


class Inputs(NamedTuple):
    """What all lanes learn from."""

    tapped: Tensor  # (steps, taps, components)
    varied: Tensor  # the same, with some steps' context stretched or squeezed in time
    leading: NDArray[np.float32]  # (steps, N): the components by which likeness is judged
    gains: Tensor  # (taps,): how much of a constant each tap passes on
    widths: list[int]  # the components of each descriptor
    priors: Tensor  # each descriptor's weight, where the examples don't tell
    step: float  # seconds
    usual: float  # the steps of the usual event


class Learned(NamedTuple):
    """A lane, its regression, and what it found in held-out time."""

    lane: Lane
    weights: Tensor  # (taps, components, columns)
    bias: Tensor  # (columns,)
    held_out: HeldOut


def learn_lane(inputs: Inputs, classes: list[str], targets: Targets, habits: Habits) -> Learned:
    """Fits, looks for occurrences that the marks overlooked, and fits again without those."""
    rows, importance = (torch.from_numpy(part) for part in targets.fitted_rows())
    importance, folds = importance.float(), torch.from_numpy(targets.folds)[rows]
    fitted, phases = inputs.varied[rows], torch.from_numpy(targets.phases)[rows].float()
    owners = torch.nn.functional.one_hot(torch.from_numpy(targets.owners)[rows]).float()
    earned = descriptor_weights(fitted, inputs.widths, owners, importance, folds)
    widths = torch.tensor(inputs.widths)
    belief = BELIEF / (BELIEF + int(targets.testable.sum()))
    blended = earned ** (1 - belief) * inputs.priors**belief
    scales = blended.sqrt().repeat_interleave(widths)[:, None]
    regression = Regression((fitted * scales.T).flatten(1), phases, importance, folds)
    # In another scene, each component of appearance is off by some constant, which all taps see.
    drift = SCENE_DRIFT * (blended / widths).sqrt() * (inputs.priors < 1)
    regression.resist(torch.kron(inputs.gains[:, None], drift.repeat_interleave(widths).diag()))

    def solve(without: int | None = None) -> tuple[Tensor, Tensor]:
        weights, bias = regression.solve(without)
        return weights.unflatten(0, fitted.shape[1:]) * scales, bias

    def hold_out() -> tuple[Lane, HeldOut]:
        scores = np.empty(targets.phases.shape)
        for fold in np.unique(targets.folds).tolist():
            own, (weights, bias) = np.flatnonzero(targets.folds == fold), solve(fold)
            scores[own] = torch.addmm(bias, inputs.tapped[own].flatten(1), weights.flatten(0, 1)).numpy()
        repeats = _repeats(scores, targets, habits, inputs.step)
        lane = Lane(classes, *chain_states(habits, repeats, targets.has_background, inputs.step), 0, 0)
        sharpness = sharpness_of(lane.by_class(scores), targets)
        lane = replace(lane, evidence=EVIDENCE * sharpness / inputs.usual, sharpness=sharpness)
        return lane, held_out_events(lane, scores, inputs.leading, targets)

    lane, found = hold_out()
    if (overlooked := _overlooked(found, targets)).any():
        regression.drop(torch.from_numpy(overlooked)[rows])
        lane, found = hold_out()
    overshoot, calibration = overshoot_of(found, len(classes)), calibrated(found, overlooked)
    templates = templates_of(inputs.leading, targets.shares(), len(classes))
    lane = replace(lane, overshoot=overshoot, calibration=calibration, templates=templates)
    return Learned(lane, *solve(), found)


def _repeats(scores: Floats, targets: Targets, habits: Habits, step: float) -> list[bool]:
    """For each class, whether its beginning can be told from its end.

    Noise would cut an action that goes on evenly, such as walking or lying, into repeats.
    """
    testable, repeats = set(targets.events[targets.testable, 2].tolist()), []
    for owner, usual in enumerate(habits.usual):
        own = (targets.owners == owner) & (targets.stands_for > 0)
        if owner in testable:
            guessed, true = (
                part[own, PHASES * owner : PHASES * (owner + 1)] @ np.linspace(-1, 1, PHASES)
                for part in (scores, targets.phases)
            )
            guessed, true = guessed - guessed.mean(), true - true.mean()
            repeats.append(bool(guessed @ true > ORDERED * np.linalg.norm(guessed) * np.linalg.norm(true)))
        else:
            repeats.append(usual * step < _LONGEST_REPEAT)
    return repeats


def _overlooked(found: HeldOut, targets: Targets) -> Flags:
    """The unmarked steps that look so like an action that they may be one that nobody marked."""
    is_unmarked = (targets.owners == targets.background) & ~targets.checked
    scores = found.cues[:, CUES.index("score")]
    least = np.quantile(matched, SUSPECT) if len(matched := scores[found.overlaps > 0]) else _CLEAR
    suspects = [
        (first, stop)
        for (first, stop, _), score in zip(found.events.tolist(), scores, strict=True)
        if score >= least and is_unmarked[first:stop].mean() > 0.9
    ]
    dropped = covered(suspects, len(is_unmarked)) & is_unmarked
    # A poor fit, which finds events everywhere, must not leave itself without background.
    return dropped & (dropped.sum() < 0.75 * (targets.owners == targets.background).sum())
