"""Descriptors of each step's motion: which way things move, where, and how fast. Nothing in them is learned.

All of them are zero where nothing moves. Axes: T steps, and H, W of the flow.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from motionexcite.streams.flow import SIDE, centres, flow_between, resized

HEAT_SIDE = 28  # of the maps that say where things move
_NOISE, _FAST = 0.15, 2.0  # slower flow counts as none; faster flow counts no more than this
_CLEAR_CHANGE = 0.04  # a change of brightness that noise doesn't explain
_FAINT = 8.0  # the amount of motion, in pixels that surely move, at which a histogram is half filled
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


def describe_motion(moved: Movement, recent: Tensor) -> dict[str, Tensor]:
    """Three descriptors, each (T, D). `recent` is the heat of the last moments, which locates the subject.

    `motion_in_picture` counts directions in fixed cells. `motion_of_subject` counts them in cells that follow
    the subject, and is the same for a mirror image. `motion_amount` says how much moves, and how fast.
    """
    flow, weight = moved
    speed, total = torch.hypot(*flow.unbind(1)), weight.sum((1, 2))
    ways = _by_direction(flow / (speed[:, None] + 1e-6), weight / (total + _FAINT)[:, None, None])
    axis = centres(ways.shape[-1], flow.device)
    cells = soft_bins(axis, centres(_CELLS, flow.device), 1.2 / _CELLS)
    in_picture = cells.T @ ways @ cells

    across, down = around_subject(recent, axis)
    columns = soft_bins(across, 1.5 * centres(3, flow.device), 0.6)
    rows = soft_bins(down, 2 * centres(4, flow.device), 0.6)
    of_subject = rows.mT[:, None] @ ways @ columns[:, None]  # (T, directions, rows, columns)
    mirrored = of_subject.flip(1, 3).roll(_DIRECTIONS // 2 + 1, 1)
    of_subject = (of_subject + mirrored)[..., :2] / 2  # the third column would repeat the first

    pace = (weight * speed).sum((1, 2)) / (total + 1e-3)
    amounts = soft_bins((total + 1).log(), 4 + 3.5 * centres(7, flow.device), 0.7)
    paces = soft_bins((pace + 0.1).log(), 0.3 + 2.1 * centres(6, flow.device), 0.5)
    amount = torch.cat([amounts, paces], dim=1) * (total / (total + _FAINT / 4))[:, None]
    described = {"motion_in_picture": in_picture, "motion_of_subject": of_subject, "motion_amount": amount}
    return {name: counts.flatten(1).sqrt() for name, counts in described.items()}  # Hellinger's distance


def around_subject(heat: Tensor, axis: Tensor) -> tuple[Tensor, Tensor]:
    """The places `axis` (N,) as x and as y, each (T, N), from the middle of `heat` in units of its extent."""
    places = centres(heat.shape[-1], heat.device)
    marginals = torch.stack([heat.sum(1), heat.sum(2)]) + 1e-6  # (2, T, side)
    marginals = marginals / marginals.sum(-1, keepdim=True)
    middle = marginals @ places
    extent = (marginals @ places**2 - middle**2).mean(0).clamp(min=0.0025).sqrt()
    across, down = (axis - middle[..., None]) / extent[:, None]
    return across, down


def soft_bins(values: Tensor, middles: Tensor, width: float) -> Tensor:
    """(...) -> (..., bins): each value's shares of the bins around it, which sum to 1."""
    shares = (-0.5 * ((values[..., None] - middles) / width) ** 2).softmax(-1)
    return shares * (shares > 1e-6)  # smaller ones lead to denormal numbers, which CPUs compute slowly


def _by_direction(unit: Tensor, weight: Tensor) -> Tensor:
    """`weight` shared among the directions near each unit vector: (T, directions, H, W)."""
    angles = torch.arange(_DIRECTIONS, device=unit.device) * (2 * math.pi / _DIRECTIONS)
    nearness = (torch.stack([angles.cos(), angles.sin()], dim=1) @ unit.flatten(2)).relu_()
    # The fourth powers of the cosines sum to 1.5, whatever the direction.
    return nearness.square_().square_().mul_(weight.flatten(1)[:, None] / 1.5).unflatten(2, unit.shape[2:])
