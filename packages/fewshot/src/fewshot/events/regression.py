"""Ridge regression from a window's features, and how they change around it, to the states that it shows."""

import torch
from torch import Tensor
from torch.nn import functional as F

from fewshot.events.decoding import PHASES, class_of_state
from fewshot.events.lessons import Lessons
from fewshot.features import Features, parts

# These were chosen by tuning/events.py.
PENALTY = 0.3  # relative to the examples' variance
CHANGE = 0.7  # the weight of the change around a window, where the window itself has 1
# Unmarked time that scores as high for an action as this quantile of the marked time is not taken for background.
SUSPECT = 0.5
SELECTIVITY = 3.0  # a descriptor's weight is its alignment with the labels, to this power
LEAST_WEIGHT = 0.03  # that any descriptor keeps, where the best has 1
_MOST_ALIGNED = 600  # examples are enough to weigh the descriptors
_BLOCK = 10  # neighbouring windows share frames, so they are left out together


def vectors(features: Features) -> list[Tensor]:
    """Each descriptor as (windows, D). One with a vector a frame gives their mean direction."""
    described = (part.float().cpu() for part in parts(features))
    return [part if part.ndim == 2 else F.normalize(part, dim=-1).mean(dim=1) for part in described]


def fit(features: Features, lessons: Lessons) -> tuple[Tensor, Tensor]:
    """The weights, (2, D, states), of a window and of the change around it; and the bias, (states,).

    `features` are those of `lessons.windows`. Each class counts equally, however long its events are.
    """
    targets = torch.from_numpy(lessons.targets)
    owner = F.one_hot(torch.from_numpy(class_of_state(targets.shape[1] // PHASES))).double()
    shares = targets @ owner  # (examples, classes)
    described = vectors(features)
    centre = torch.cat([part.mean(dim=0) for part in described])  # dot products round less without it
    scales = _scales(described, shares.float(), lessons)
    joined = torch.cat(described, dim=1).sub_(centre).mul_(scales)
    before, own, after = torch.from_numpy(lessons.rows).T
    inputs = torch.cat([joined[own], CHANGE * (joined[after] - joined[before])], dim=1)
    kernel = (inputs @ inputs.T).double()

    importance = shares @ (1 / (shares.sum(dim=0) + 1))
    importance /= importance.mean()
    if lessons.assumed.any() and SUSPECT < 1:
        held_out = _held_out(kernel, targets, importance) @ owner
        importance[_missed_events(held_out, shares, torch.from_numpy(lessons.assumed))] = 1e-3

    system, mean_target = _system(kernel, targets, importance)
    coefficients = torch.cholesky_solve(targets - mean_target, torch.linalg.cholesky(system)).float()
    mean_input = (importance / importance.sum()).float() @ inputs
    scaled = inputs.T @ coefficients - mean_input[:, None] * coefficients.sum(dim=0)
    weights = scaled.view(2, len(scales), -1) * (torch.tensor([[1], [CHANGE]]) * scales)[..., None]
    return weights, mean_target.float() - mean_input @ scaled - centre @ weights[0]


def _scales(described: list[Tensor], shares: Tensor, lessons: Lessons) -> Tensor:
    """A factor for each feature, (D,), which gives each descriptor the variance that it has earned.

    It earns it by kernel-target alignment (Cristianini et al., 2001): how well its dot products tell whether
    two examples are of one class. Only pairs from different recordings count, or with one recording distant
    pairs, so a descriptor of who acts, or where, earns little.
    """
    sample = torch.arange(0, len(shares), 1 + len(shares) // _MOST_ALIGNED)
    own = torch.from_numpy(lessons.rows[:, 1])[sample]
    recording = torch.tensor([number for number, _ in lessons.windows])[own]
    apart = recording[:, None] != recording
    if not apart.any():
        apart = (own[:, None] - own).abs() > _BLOCK
    labels = shares[sample] - shares.mean(dim=0)
    agreement = labels @ labels.T * apart
    centred = (part[own] - part.mean(dim=0) for part in described)
    kernels = (part @ part.T for part in centred)
    alignments = torch.stack([(k * agreement).sum() / (k.norm() + 1e-12) for k in kernels]).clamp(min=1e-12)
    earned = (alignments / alignments.max()) ** SELECTIVITY + LEAST_WEIGHT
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


def _held_out(kernel: Tensor, targets: Tensor, importance: Tensor) -> Tensor:
    """Each example's scores from a fit that lacks it and its neighbours, in closed form."""
    system, mean_target = _system(kernel, targets, importance)
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(system))
    coefficients = inverse @ (targets - mean_target)
    blocks = (slice(start, start + _BLOCK) for start in range(0, len(targets), _BLOCK))
    return targets - torch.cat([torch.linalg.solve(inverse[b, b], coefficients[b]) for b in blocks])


def _missed_events(held_out: Tensor, shares: Tensor, assumed: Tensor) -> Tensor:
    """Which unmarked windows look so like an action that whoever marked the recording may have passed it by."""
    marked = (held_out * shares)[shares[:, -1] < 0.5, :-1].sum(dim=1)
    if not len(marked):
        return torch.zeros_like(assumed)
    likeness = held_out[:, :-1].amax(dim=1)
    # At most half go, since a poor fit would otherwise leave no background to learn from.
    return assumed & (likeness > marked.quantile(SUSPECT).maximum(likeness[assumed].median()))
