"""Descriptors of every single frame, from which the cycles of a repeated movement can be counted."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from motionexcite.descriptors.flow import without_camera
from motionexcite.streams.flow import brightness, centres, flow_between, resized
from motionexcite.streams.motion import around_subject, soft_bins

_MAP_SIDE, _CELLS, _SUBJECT_CELLS = 28, 12, 4
_NOISE, _FAST = 0.05, 2.0  # in pixels a frame: slower flow counts as none, and faster as no more than this
_CLEAR_CHANGE = 0.025  # a change of brightness that noise doesn't explain
_SURROUNDINGS = 2.4  # the Gaussian width, in map pixels, of the area that a place's flow is compared with
_LOCATING_FRAMES = 37  # over which the subject's place is averaged, so that the cells don't swing with it
_BATCH = 32  # frames whose flow fits a CPU's cache


class CycleDescriptors(NamedTuple):
    """A row for each frame. The two of flow are zero where nothing moves."""

    subject_flow: Tensor  # (T, 32): in cells that follow the subject, without the camera's own motion
    relative_flow: Tensor  # (T, 288): each part of the picture against its surroundings, as of limbs
    edges: Tensor  # (T, 576): the strength of edges in four directions, which shows the pose


def describe_cycles(frames: Tensor) -> CycleDescriptors:
    """Describes consecutive frames, uint8 RGB (T + 1, S, S, 3). The last serves only for the flow to it.

    Give some seconds at a time, since the subject is located from the frames around each one.
    """
    grey = brightness(frames)
    batches = zip(grey[:-1].split(_BATCH), grey[1:].split(_BATCH), strict=True)
    flow, change, edges = map(torch.cat, zip(*(_maps(*batch) for batch in batches), strict=True))
    relative = resized((flow - resized(flow, _MAP_SIDE, _SURROUNDINGS)) * change, _CELLS, 0.4)
    subject = _subject_flow(without_camera(flow), change)
    return CycleDescriptors(_softened(subject).flatten(1), _softened(relative).flatten(1), edges.flatten(1))


def _maps(earlier: Tensor, later: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The flow (T, 2, H, W), how surely the brightness changes (T, 1, H, W), and the edges."""
    flow = resized(flow_between(earlier, later), _MAP_SIDE, 0.4)
    change = resized((later - earlier).abs_(), _MAP_SIDE, 0.45).div_(_CLEAR_CHANGE).clamp_(max=1)
    dy, dx = torch.gradient(earlier, dim=(1, 2))
    slopes = torch.stack([dx, (dx + dy) / math.sqrt(2), dy, (dy - dx) / math.sqrt(2)], dim=1)
    return flow, change[:, None], resized(slopes.abs_(), _CELLS, 0.55).sqrt_()


def _subject_flow(flow: Tensor, change: Tensor) -> Tensor:
    """The mean flow in a grid of cells that is centred on what moves, and as large as it."""
    speed = flow.norm(dim=1, keepdim=True)
    weight = (speed - _NOISE).clamp(0, _FAST) * change
    heat = weight.square().flatten(1).T[None]  # (1, H W, T)
    for _ in range(2):
        heat = F.avg_pool1d(F.pad(heat, [_LOCATING_FRAMES // 2] * 2, mode="replicate"), _LOCATING_FRAMES, 1)
    places = around_subject(heat[0].T.reshape(-1, _MAP_SIDE, _MAP_SIDE), centres(_MAP_SIDE, flow.device))
    middles = 2 * centres(_SUBJECT_CELLS, flow.device)
    columns, rows = (soft_bins(axis, middles, 0.5)[:, None] for axis in places)
    return (rows.mT @ (flow * weight / (speed + 1e-6)) @ columns) / (rows.mT @ weight @ columns + 1)


def _softened(flow: Tensor) -> Tensor:
    """Each vector at about the square root of its length, so that slow limbs count beside fast ones."""
    return flow / (flow.norm(dim=1, keepdim=True) + _NOISE).sqrt()
