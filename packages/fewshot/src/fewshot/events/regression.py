"""Ridge regression from a window's features, and how they change around it, to the states that it shows."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from fewshot.events.decoding import PHASES, class_of_state
from fewshot.events.lessons import Lessons
from fewshot.features import Features, parts

# These were chosen by tuning/event_constants.py.
PENALTY = 0.6  # relative to the examples' variance
CHANGE = 0.7  # the weight of the change around a window, where the window itself has 1
# Unmarked time that scores as high for an action as this quantile of the marked time is not taken for
# background.
SUSPECT = 0.5
# A descriptor counts in full from this share of the best one's alignment with the labels, and falls steeply
# below.
WELL_ALIGNED = 0.5
LEAST_WEIGHT = 0.03  # that any descriptor keeps, where the best has 1
ORDERED = 0.1  # the least slope of guessed on true phases, in a class whose repeats are counted apart
_MOST_ALIGNED = 600  # examples are enough to weigh the descriptors
_BLOCK = 10  # neighbouring windows share frames, so they are left out together


def vectors(features: Features) -> list[Tensor]:
    """Each descriptor as (windows, D). One with a vector a frame gives their mean direction."""
    described = (part.float().cpu() for part in parts(features))
    return [part if part.ndim == 2 else F.normalize(part, dim=-1).mean(dim=1) for part in described]


class Fit(NamedTuple):
    """What the regression found."""

    weights: Tensor  # (2, D, states): of a window's features, and of their change around it
    bias: Tensor  # (states,)
    has_phases: list[bool]  # for each class, whether its beginning can be told from its end
    overshoot: float  # the steps by which an event spills over into the background beside it


def fit(features: Features, lessons: Lessons) -> Fit:
    """Regresses `lessons.targets` on the features.

    `features` are those of `lessons.windows`. Each class counts equally, however long its events are.
    """
    targets = torch.from_numpy(lessons.targets)
    owner = F.one_hot(torch.from_numpy(class_of_state(targets.shape[1] // PHASES))).double()
    shares = targets @ owner  # (examples, classes)
    described = vectors(features)
    centre = torch.cat([part.mean(dim=0) for part in described])  # dot products round less without it
    before, own, after = torch.from_numpy(lessons.rows).T
    recording = torch.tensor([number for number, _ in lessons.windows])[own]
    scales = _scales(described, shares.float(), own, recording)
    joined = torch.cat(described, dim=1).sub_(centre).mul_(scales)
    inputs = torch.cat([joined[own], CHANGE * (joined[after] - joined[before])], dim=1)
    kernel = (inputs @ inputs.T).double()

    importance = shares @ (1 / (shares.sum(dim=0) + 1))
    importance /= importance.mean()
    held_out = _held_out(kernel, targets, importance, recording)
    if lessons.assumed.any() and SUSPECT < 1:
        importance[_missed_events(held_out @ owner, shares, torch.from_numpy(lessons.assumed))] = 1e-3

    system, mean_target = _system(kernel, targets, importance)
    coefficients = torch.cholesky_solve(targets - mean_target, torch.linalg.cholesky(system)).float()
    mean_input = (importance / importance.sum()).float() @ inputs
    scaled = inputs.T @ coefficients - mean_input[:, None] * coefficients.sum(dim=0)
    weights = scaled.view(2, len(scales), -1) * (torch.tensor([[1], [CHANGE]]) * scales)[..., None]
    bias = mean_target.float() - mean_input @ scaled - centre @ weights[0]
    return Fit(weights, bias, _has_phases(held_out, targets), _overshoot(held_out @ owner, shares, recording))


def _scales(described: list[Tensor], shares: Tensor, own: Tensor, recording: Tensor) -> Tensor:
    """A factor for each feature, (D,), which gives each descriptor the variance that it has earned.

    It earns it by kernel-target alignment (Cristianini et al., 2001): how well its dot products tell whether
    two examples are of one class. Only pairs from different recordings count, or with one recording distant
    pairs, so a descriptor of who acts, or where, earns little. `own` is each example's row in `described`.
    """
    sample = torch.arange(0, len(shares), 1 + len(shares) // _MOST_ALIGNED)
    own, recording = own[sample], recording[sample]
    apart = recording[:, None] != recording
    if not apart.any():
        apart = (own[:, None] - own).abs() > _BLOCK
    labels = shares[sample] - shares.mean(dim=0)
    agreement = labels @ labels.T * apart
    centred = (part[own] - part.mean(dim=0) for part in described)
    kernels = (part @ part.T for part in centred)
    alignments = torch.stack([(k * agreement).sum() / (k.norm() + 1e-12) for k in kernels]).clamp(min=1e-12)
    earned = (alignments / (WELL_ALIGNED * alignments.max())).clamp(max=1) ** 4 + LEAST_WEIGHT
    variances = (part.var(dim=0, correction=0).sum().clamp(min=1e-8) for part in described)
    factors = (earned / torch.stack(list(variances))).sqrt()
    return factors.repeat_interleave(torch.tensor([part.shape[1] for part in described]))


def _system(kernel: Tensor, targets: Tensor, importance: Tensor) -> tuple[Tensor, Tensor]:
    """The matrix of the weighted problem in its dual form, centred; and the targets' weighted mean."""
    share = importance / importance.sum()
    means = kernel @ share
    system = kernel - means - means[:, None] + share @ means
    system.diagonal().add_((PENALTY * system.diagonal().mean() + 1e-6) / importance)
    return system, share @ targets


def _held_out(kernel: Tensor, targets: Tensor, importance: Tensor, recording: Tensor) -> Tensor:
    """Each example's scores from a fit that lacks it and its neighbours, in closed form."""
    system, mean_target = _system(kernel, targets, importance)
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(system))
    coefficients = inverse @ (targets - mean_target)
    runs = torch.arange(len(targets)).split(recording.unique_consecutive(return_counts=True)[1].tolist())
    blocks = (slice(block[0], block[-1] + 1) for run in runs for block in run.split(_BLOCK))
    return targets - torch.cat([torch.linalg.solve(inverse[b, b], coefficients[b]) for b in blocks])


def _has_phases(held_out: Tensor, targets: Tensor) -> list[bool]:
    """For each class, whether held-out windows tell its beginning from its end better than by chance."""
    found = []
    for scores, true in zip(held_out[:, :-1].split(PHASES, 1), targets[:, :-1].split(PHASES, 1), strict=True):
        own = true.sum(dim=1) > 0.5
        guessed, progress = (part[own, -1] - part[own, 0] for part in (scores, true))
        guessed, progress = guessed - guessed.mean(), progress - progress.mean()
        slope = guessed @ progress / (progress @ progress + 1e-12)
        chance = 1.5 / max(len(progress), 1) ** 0.5
        found.append(bool(slope > ORDERED and F.cosine_similarity(guessed, progress, dim=0) > chance))
    return found


def _overshoot(held_out: Tensor, shares: Tensor, recording: Tensor) -> float:
    """How many more held-out windows are taken for an action than show one, a border with background."""
    acting = 1 - shares[:, -1]
    borders = (((acting[1:] > 0.5) != (acting[:-1] > 0.5)) & (recording[1:] == recording[:-1])).nonzero()
    near = (borders + torch.arange(-1, 3)).clamp(0, len(acting) - 1).unique()
    taken = held_out[near].argmax(dim=1) != held_out.shape[1] - 1
    return max(float(taken.sum() - acting[near].sum()) / (len(borders) + 2), 0)  # few borders prove little


def _missed_events(held_out: Tensor, shares: Tensor, assumed: Tensor) -> Tensor:
    """Which unmarked windows look so like an action that they may be one that was overlooked."""
    marked = (held_out * shares)[shares[:, -1] < 0.5, :-1].sum(dim=1)
    if not len(marked):
        return torch.zeros_like(assumed)
    likeness = held_out[:, :-1].amax(dim=1)
    # At most half go, since a poor fit would otherwise leave no background to learn from.
    return assumed & (likeness > marked.quantile(SUSPECT).maximum(likeness[assumed].median()))
