"""Ridge regression from a window's features, and how they change around it, to the states that it shows."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from fewshot.events.decoding import class_of_state
from fewshot.events.lessons import Lessons
from fewshot.features import Features, parts

# These were chosen by tuning/events.py.
PENALTY = 0.3  # relative to the examples' variance
CHANGE = 0.7  # the weight of the change around a window, where the window itself has 1
# Unmarked time that scores as high for an action as this quantile of the marked time is not taken for background.
SUSPECT = 0.5
_BLOCK = 10  # neighbouring windows share frames, so they are left out together


def vectors(features: Features) -> list[Tensor]:
    """Each descriptor as (windows, D). One with a vector a frame gives their mean direction."""
    described = (part.float().cpu() for part in parts(features))
    return [part if part.ndim == 2 else F.normalize(part, dim=-1).mean(dim=1) for part in described]


def fit(features: Features, lessons: Lessons) -> tuple[Tensor, Tensor]:
    """The weights, (2, D, states), of a window and of the change around it; and the bias, (states,).

    Each descriptor counts equally, whatever its scale, and so does each class, however long its events are.
    """
    described = vectors(features)
    spreads = [part.var(dim=0, correction=0).sum().sqrt().clamp(min=1e-4) for part in described]
    scales = torch.cat([(1 / s).expand(part.shape[1]) for s, part in zip(spreads, described, strict=True)])
    joined = torch.cat(described, dim=1) * scales
    before, own, after = torch.from_numpy(lessons.rows).T
    centre = joined.mean(dim=0)  # dot products round less once it is removed
    inputs = torch.cat([joined[own] - centre, CHANGE * (joined[after] - joined[before])], dim=1)
    kernel, targets = (inputs @ inputs.T).double(), torch.from_numpy(lessons.targets)

    owner = F.one_hot(torch.from_numpy(class_of_state(targets.shape[1] // 3))).double()  # (states, classes)
    shares = targets @ owner
    importance = shares @ (1 / (shares.sum(dim=0) + 1))
    importance /= importance.mean()
    if lessons.assumed.any() and SUSPECT:
        held_out = _held_out(kernel, targets, importance) @ owner
        importance[_missed_events(held_out, shares, torch.from_numpy(lessons.assumed))] = 1e-3

    system, mean_target = _system(kernel, targets, importance)
    coefficients = torch.cholesky_solve(targets - mean_target, torch.linalg.cholesky(system)).float()
    mean_input = (importance / importance.sum()).float() @ inputs
    weights = inputs.T @ coefficients - mean_input[:, None] * coefficients.sum(dim=0)
    bias = mean_target.float() - mean_input @ weights - centre @ weights[: len(centre)]
    return weights.view(2, len(scales), -1) * (torch.tensor([[1], [CHANGE]]) * scales)[..., None], bias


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
    blocks = (slice(start, start + _BLOCK) for start in np.arange(0, len(targets), _BLOCK))
    return targets - torch.cat([torch.linalg.solve(inverse[b, b], coefficients[b]) for b in blocks])


def _missed_events(held_out: Tensor, shares: Tensor, assumed: Tensor) -> Tensor:
    """Which unmarked windows look so like an action that whoever marked the recording may have passed it by."""
    marked = (held_out * shares)[shares[:, -1] < 0.5, :-1].sum(dim=1)
    if not len(marked):
        return torch.zeros_like(assumed)
    likeness = held_out[:, :-1].amax(dim=1)
    # At most half go, since a poor fit would otherwise leave no background to learn from.
    return assumed & (likeness > marked.quantile(SUSPECT).maximum(likeness[assumed].median()))
