"""Descriptors of a clip that keep what moves, and how. Nothing in them is learned.

ME's gate pools over space first, and so can't see where things move. These pool by motion instead.
Axes: T pairs of frames, F frames with tokens, P patches, D features.
"""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from motionexcite.flow import optical_flow, pixel_grid, smooth, without_camera

FLOW_SIZE = 112  # speeds below are in pixels of a frame this size, from one frame of a pair to the other
_NOISE, _FAST = 0.15, 2.0
_CLEAR_CHANGE = 0.04  # of brightness
_MIRRORED = [4, 3, 2, 1, 0, 7, 6, 5]  # the eight directions, with left and right swapped


@dataclass(frozen=True)
class Motion:
    """How one clip moves, apart from its camera."""

    flow: Tensor  # (T, 2, H, W)
    weight: Tensor  # (T, 1, H, W): how surely each pixel moves. It sums to 1
    place: Tensor  # (T, 2, H, W): x and y from the middle of what moves, in units of its extent

    @classmethod
    def of(cls, pairs: Tensor) -> Self:
        """RGB frames in [0, 1], (2 T, 3, H, W), of which each two are a moment apart."""
        if pairs.ndim != 4 or len(pairs) % 2 or pairs.shape[1] != 3:
            raise ValueError(f"pairs must be (2 T, 3, H, W), got {tuple(pairs.shape)}")
        grey = F.interpolate(pairs.float().mean(1, keepdim=True), FLOW_SIZE, mode="bilinear", antialias=True)
        first, second = grey[0::2], grey[1::2]
        flow = without_camera(F.avg_pool2d(optical_flow(first, second), 2))
        return cls.of_flow(flow, change=F.avg_pool2d(smooth((second - first).abs()), 2))

    @classmethod
    def of_flow(cls, flow: Tensor, change: Tensor) -> Self:
        """Flow spills over flat surroundings, so it counts only where the brightness changes too."""
        weight = (_length(flow) - _NOISE).clamp(0, _FAST) * (change / _CLEAR_CHANGE).clamp(max=1) + 1e-7
        totals = weight.sum((2, 3), keepdim=True)
        weight = weight / (totals + 0.25 * totals.mean())  # quiet moments count nearly as much as wild ones
        weight = weight / weight.sum()
        x, y = pixel_grid(flow).unbind(-1)
        # Across, the middle follows the actor. Up and down it stays, so that a jump or a crouch shows.
        across = (x * weight).sum((2, 3), keepdim=True) / weight.sum((2, 3), keepdim=True)
        offset = torch.cat([x - across, (y - (y * weight).sum()).expand_as(weight)], dim=1)
        extent = (offset.square() * weight).sum((0, 2, 3), keepdim=True).sqrt()
        return cls(flow, weight, offset / (extent + 1e-3))


def moving_parts(tokens: Tensor, motion: Motion) -> Tensor:
    """What moves sideways, down and up, in the actor's upper and lower half: unit length, (6 D,).

    `tokens` is (F, rows, columns, D), an image model's patch features. Its frames start the middle pair of
    each of F equal runs of pairs: of 16 pairs and 8 frames, pairs 1, 3, 5 and so on.
    """
    frames, rows, columns, _ = tokens.shape
    every = len(motion.flow) // frames
    flow, weight, place = (x[every // 2 :: every] for x in (motion.flow, motion.weight, motion.place))
    right, down, left, up = _directions(flow, 4).unbind(1)
    lower = torch.sigmoid(2 * place[:, 1:])
    ways = torch.stack([left + right, down, up], dim=1) * weight
    shares = F.adaptive_avg_pool2d(torch.cat([ways * lower, ways * (1 - lower)], dim=1), (rows, columns))
    patches = F.normalize(tokens.float().flatten(1, 2), dim=-1)  # (F, P, D)
    novelty = (patches - patches.mean(0)).square().sum(-1) + 1e-6  # deviation from its mean over time
    pooled = ((shares.flatten(2) * novelty[:, None] + 1e-20) @ patches).sum(0)  # (6, D)
    pooled = pooled / pooled.abs().max()
    return F.normalize((pooled / (pooled.norm(dim=1, keepdim=True) + 1e-12).sqrt()).flatten(), dim=0)


def flow_histograms(motion: Motion) -> tuple[Tensor, Tensor]:
    """Which way each part of the actor moves: by speed, by third of the clip, and against the whole body.

    The first result has unit length, and is the same for a clip's mirror image. The second changes sign.
    """
    flow, weight = motion.flow, motion.weight
    rows = _soft_bins(motion.place[:, 1, :, 0], (-1.5, -0.5, 0.5, 1.5), 0.6)  # (T, H, 4)
    columns = _soft_bins(motion.place[:, 0, 0], (-1, 0, 1), 0.6)  # (T, W, 3)

    def by_cell(maps: Tensor) -> Tensor:
        """(T, n, 8, H, W) -> (T, n, 8, 4, 3)."""
        return rows.mT[:, None, None] @ (maps @ columns[:, None, None])

    heading = (_directions(flow, 8) * weight)[:, None]
    speeds = _soft_bins((_length(flow) / 1.2 + 0.05).log(), (-1, 0, 1), 0.6).movedim(-1, 1)  # (T, 3, 1, H, W)
    thirds = _soft_bins(torch.linspace(-1, 1, len(flow)).to(flow), (-0.6, 0, 0.6), 0.35)  # (T, 3)
    limbs = flow - (flow * weight).sum((2, 3), keepdim=True) / weight.sum((2, 3), keepdim=True)
    kinds = [
        by_cell(heading * speeds),
        by_cell(heading) * thirds[..., None, None, None],
        by_cell((_directions(limbs, 8) * weight * _length(limbs).clamp(max=_FAST))[:, None]),
    ]
    counts = torch.cat([kind.sum(0) / (kind.sum() + 1e-12) for kind in kinds]) / len(kinds)  # (7, 8, 4, 3)
    mirrored = counts[:, _MIRRORED].flip(-1)
    return ((counts + mirrored) / 2).sqrt().flatten(), (counts.sqrt() - mirrored.sqrt()).flatten() / 2


def _directions(flow: Tensor, count: int) -> Tensor:
    """(T, 2, H, W) -> (T, count, H, W): each vector's share in `count` directions, clockwise from right."""
    angles = torch.arange(count).to(flow) * 2 * math.pi / count
    cosines = torch.einsum(
        "tchw,nc->tnhw", flow / (_length(flow) + 1e-6), torch.stack([angles.cos(), angles.sin()], 1)
    )
    shares = cosines.relu() ** (count // 2) + 1e-9
    return shares / shares.sum(1, keepdim=True)


def _soft_bins(values: Tensor, centres: tuple[float, ...], width: float) -> Tensor:
    """(...) -> (..., bins), summing to 1. The floor keeps out denormal numbers, which are slow."""
    nearness = -((values[..., None] - values.new_tensor(centres)) / width).square() / 2
    return (nearness - nearness.amax(-1, keepdim=True)).clamp(min=-12).softmax(-1)


def _length(flow: Tensor) -> Tensor:
    return torch.hypot(flow[:, :1], flow[:, 1:])
