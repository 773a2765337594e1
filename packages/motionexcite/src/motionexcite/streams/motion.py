"""Descriptors of each step's motion: which way things move, where, and how fast. Nothing in them is learned.

All of them are zero where nothing has moved for a while. Axes: T steps, and H, W of the flow.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from motionexcite.streams.flow import SIDE, centres, flow_between, resized

HEAT_SIDE = 28  # of the maps that say where things move
_NOISE, _FAST = 0.15, 2.0  # slower flow counts as none; faster flow counts no more than this
_CLEAR_CHANGE = 0.04  # a change of brightness that noise doesn't explain
_FAINT = 8.0  # the amount of motion, in pixels that surely move, at which a histogram is half filled
_TRACE = 0.002  # the remembered heat at which the subject's place is half forgotten
_DIRECTIONS, _CELLS = 8, 5


class Movement(NamedTuple):
    """What moves from one frame to the next."""

    flow: Tensor  # (T, 2, H, W): x and y
    weight: Tensor  # (T, H, W): how surely, and how much, each place moves

    @property
    def heat(self) -> Tensor:
        """`weight` as small maps, (T, HEAT_SIDE, HEAT_SIDE)."""
        return resized(self.weight, HEAT_SIDE, 0.5)


def movement(first: Tensor, second: Tensor) -> Movement:
    """From two batches of brightness. Flow spills over flat surroundings, so it counts only where the
    brightness changes too."""
    flow = flow_between(first, second)
    change = resized((second - first).abs_(), SIDE // 2, 0.45).div_(_CLEAR_CHANGE).clamp_(max=1)
    return Movement(flow, torch.hypot(*flow.unbind(1)).sub_(_NOISE).clamp_(0, _FAST).mul_(change))


def describe_motion(moved: Movement, recent: Tensor, lately: Tensor) -> dict[str, Tensor]:
    """Four descriptors, each (T, D). The heat of the `recent` moments, and of `lately`, locates the subject.

    `motion_in_picture` counts directions in fixed cells. `motion_of_subject` counts how things move towards,
    around and away from the subject's middle, and is the same wherever the subject is and however it is
    turned. `motion_amount` says how much moves, and how fast. `motion_place` says where the subject is, and
    whether it is upright.
    """
    flow, weight = moved
    speed, total = torch.hypot(*flow.unbind(1)), weight.sum((1, 2))
    share = weight / (total + _FAINT)[:, None, None]
    cells = soft_bins(centres(flow.shape[-1], flow.device), centres(_CELLS, flow.device), 1.2 / _CELLS)
    described = {
        "motion_in_picture": cells.T @ _by_direction(flow / (speed[:, None] + 1e-6), share) @ cells,
        "motion_of_subject": _radial(flow, share, recent),
        "motion_amount": _amount(total, (weight * speed).sum((1, 2)) / (total + 1e-3)),
        "motion_place": _place(lately),
    }
    return {name: counts.flatten(1).sqrt() for name, counts in described.items()}  # Hellinger's distance


def _radial(flow: Tensor, share: Tensor, recent: Tensor) -> Tensor:
    """(T, 5, 3): `share` by the flow's angle to the way out from the subject, and by the distance from it."""
    u, v = F.avg_pool2d(flow * share[:, None], 2).unbind(1)  # each (T, H / 2, W / 2)
    across, down = around_subject(recent, centres(u.shape[-1], u.device))
    x, y = across[:, None, :], down[:, :, None]
    distance = torch.hypot(x, y)
    cosine = (u * x + v * y) / (torch.hypot(u, v) * distance + 1e-12)
    angles = _bins_first(cosine.clamp(-1, 1).acos(), torch.linspace(0, math.pi, 5, device=u.device), 0.4)
    rings = _bins_first(distance, torch.linspace(0.5, 2.1, 3, device=u.device), 0.45)
    return (angles * 4 * F.avg_pool2d(share, 2).flatten(1)[:, None]) @ rings.mT


def _amount(total: Tensor, pace: Tensor) -> Tensor:
    """(T, 13): how much moves and its mean speed, each in bins on a scale of logarithms."""
    amounts = soft_bins((total + 1).log(), 4 + 3.5 * centres(7, total.device), 0.7)
    paces = soft_bins((pace + 0.1).log(), 0.3 + 2.1 * centres(6, total.device), 0.5)
    return torch.cat([amounts, paces], dim=1) * (total / (total + _FAINT / 4))[:, None]


def _place(heat: Tensor) -> Tensor:
    """(T, 15): in bins, the heat's height, its distance from the middle across, and how wide against tall."""
    (x, y), (wide, tall) = _moments(heat)
    bins = [
        soft_bins(y, 0.96 * centres(6, heat.device), 0.25),
        soft_bins(x.abs(), 0.45 + 0.6 * centres(4, heat.device), 0.25),
        soft_bins((wide - tall) / (wide + tall + 1e-4), 1.25 * centres(5, heat.device), 0.35),
    ]
    total = heat.sum((1, 2))
    return torch.cat(bins, dim=1) * (total / (total + _TRACE))[:, None]


def _moments(heat: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and the variance of x and y, each (2, T), where the picture spans -1 to 1."""
    places = centres(heat.shape[-1], heat.device)
    marginals = torch.stack([heat.sum(1), heat.sum(2)]) + 1e-6  # (2, T, side)
    marginals = marginals / marginals.sum(-1, keepdim=True)
    middle = marginals @ places
    return middle, marginals @ places**2 - middle**2


def around_subject(heat: Tensor, axis: Tensor) -> tuple[Tensor, Tensor]:
    """The places `axis` (N,) as x and as y, each (T, N), from the middle of `heat` in units of its extent."""
    middle, variance = _moments(heat)
    extent = variance.mean(0).clamp(min=0.0025).sqrt()
    across, down = (axis - middle[..., None]) / extent[:, None]
    return across, down


def soft_bins(values: Tensor, middles: Tensor, width: float) -> Tensor:
    """(...) -> (..., bins): each value's shares of the bins around it, which sum to 1."""
    shares = (-0.5 * ((values[..., None] - middles) / width) ** 2).softmax(-1)
    return shares * (shares > 1e-6)  # smaller ones lead to denormal numbers, which CPUs compute slowly


def _bins_first(maps: Tensor, middles: Tensor, width: float) -> Tensor:
    """`soft_bins` of (T, H, W) as (T, bins, H W), which a CPU computes far faster than with the bins last."""
    values = maps.flatten(1)[:, None].clamp(max=middles[-1] + 4 * width)
    return (values - middles[:, None]).square_().mul_(-0.5 / width**2).clamp_(min=-30).softmax(dim=1)


def _by_direction(unit: Tensor, weight: Tensor) -> Tensor:
    """`weight` shared among the directions near each unit vector: (T, directions, H, W)."""
    angles = torch.arange(_DIRECTIONS, device=unit.device) * (2 * math.pi / _DIRECTIONS)
    nearness = (torch.stack([angles.cos(), angles.sin()], dim=1) @ unit.flatten(2)).relu_()
    # The fourth powers of the cosines sum to 1.5, whatever the direction.
    return nearness.square_().square_().mul_(weight.flatten(1)[:, None] / 1.5).unflatten(2, unit.shape[2:])
