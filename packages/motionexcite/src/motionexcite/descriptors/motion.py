"""Descriptors of a clip that keep what moves, where, and which way. Nothing in them is learned.

ME's gate pools over space first, and so can't see where things move. These pool by motion instead.
Every function takes one clip, or a batch along leading axes, written `...`.
Axes: T pairs of frames, F frames with tokens, P patches, D features.
"""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from motionexcite.backbones.pixels import constant
from motionexcite.descriptors.flow import optical_flow, pixel_grid, smooth, without_camera

FLOW_SIZE = 112  # speeds below are in pixels of a frame this size, from one frame of a pair to the other
_NOISE, _FAST = 0.15, 2.0  # slower flow counts as none; faster flow counts no more than this
_CLEAR_CHANGE = 0.04  # a change of brightness that noise doesn't explain
_PICTURE, _CLIP = (-2, -1), (-4, -3, -2, -1)  # axes of (..., T, C, H, W) to sum over


@dataclass(frozen=True)
class Motion:
    """How the actor of a clip moves, with the camera's own motion removed.

    Attributes:
        flow: (..., T, 2, H, W), each pixel's motion in x and y.
        weight: (..., T, 1, H, W), how surely each pixel moves. It sums to 1 over a clip.
        place: (..., T, 2, H, W), x and y from the middle of what moves, in units of its extent.
    """

    flow: Tensor
    weight: Tensor
    place: Tensor

    @classmethod
    def of(cls, pairs: Tensor) -> Self:
        """From RGB frames in [0, 1], (..., 2 T, 3, H, W), of which each two are a moment apart."""
        if pairs.ndim < 4 or pairs.shape[-4] % 2 or pairs.shape[-3] != 3:
            raise ValueError(f"pairs must be (..., 2 T, 3, H, W), got {tuple(pairs.shape)}")
        return cls.of_grey(pairs.float().mean(-3))

    @classmethod
    def of_grey(cls, pairs: Tensor) -> Self:
        """From brightness in [0, 1], (..., 2 T, H, W)."""
        grey = F.interpolate(pairs.flatten(0, -3)[:, None], FLOW_SIZE, mode="bilinear", antialias=True)
        first, second = grey[0::2], grey[1::2]
        flow = without_camera(F.avg_pool2d(optical_flow(first, second), 2))
        change = F.avg_pool2d(smooth((second - first).abs()), 2)
        return cls.of_flow(*(maps.unflatten(0, (*pairs.shape[:-3], -1)) for maps in (flow, change)))

    @classmethod
    def of_flow(cls, flow: Tensor, change: Tensor) -> Self:
        """From optical flow and the absolute change of brightness, (..., T, 1, H, W).

        Flow spills over flat surroundings, so it counts only where the brightness changes too.
        """
        weight = (_length(flow) - _NOISE).clamp(0, _FAST) * (change / _CLEAR_CHANGE).clamp(max=1) + 1e-7
        totals = weight.sum(_PICTURE, keepdim=True)
        # Quiet moments count nearly as much as wild ones.
        weight = weight / (totals + 0.25 * totals.mean(-4, keepdim=True))
        weight = weight / weight.sum(_CLIP, keepdim=True)
        x, y = pixel_grid(flow).unbind(-1)
        # Across, the middle follows the actor. Up and down it stays, so that a jump or a crouch shows.
        across, height = _frame_mean(x, weight), (y * weight).sum(_CLIP, keepdim=True)
        offset = torch.cat([x - across, (y - height).expand_as(weight)], dim=-3)
        extent = (offset.square() * weight).sum((-4, *_PICTURE), keepdim=True).sqrt()
        return cls(flow, weight, offset / (extent + 1e-3))


def moving_parts(tokens: Tensor, motion: Motion) -> Tensor:
    """What moves sideways, down and up, in the actor's upper and lower half: unit length, (..., 6 D).

    `tokens` is (..., F, rows, columns, D), an image model's patch features. Its frames start the middle pair
    of each of F equal runs of pairs: of 16 pairs and 8 frames, pairs 1, 3, 5 and so on.
    """
    frames, rows, columns, _ = tokens.shape[-4:]
    every = motion.flow.shape[-4] // frames
    flow, weight, place = (
        maps[..., every // 2 :: every, :, :, :] for maps in (motion.flow, motion.weight, motion.place)
    )
    right, down, left, up = _directions(flow, 4).unbind(-3)
    lower = torch.sigmoid(2 * place[..., 1:, :, :])
    ways = torch.stack([left + right, down, up], dim=-3) * weight
    shares = torch.cat([ways * lower, ways * (1 - lower)], dim=-3)  # (..., F, 6, H, W)
    shares = F.adaptive_avg_pool2d(shares.flatten(0, -4), (rows, columns)).view(*shares.shape[:-2], -1)
    patches = F.normalize(tokens.float().flatten(-3, -2), dim=-1)  # (..., F, P, D)
    # A patch counts by how far it is from its own mean over time.
    deviation = (patches - patches.mean(-3, keepdim=True)).square_().sum(-1) + 1e-6
    pooled = ((shares * deviation[..., None, :] + 1e-20) @ patches).sum(-3)  # (..., 6, D)
    pooled = pooled / pooled.abs().amax((-2, -1), keepdim=True)
    return F.normalize((pooled / (pooled.norm(dim=-1, keepdim=True) + 1e-12).sqrt()).flatten(-2), dim=-1)


def flow_histograms(motion: Motion) -> tuple[Tensor, Tensor]:
    """Which way each part of the actor moves: by speed, by third of the clip, and against the whole body.

    Returns two vectors, (..., 672). The first has unit length, and is the same for a clip's mirror image.
    The second changes sign there; its length, at most 1, says how one-sided the motion is.
    """
    flow, weight = motion.flow, motion.weight
    rows = _soft_bins(motion.place[..., 1, :, 0], (-1.5, -0.5, 0.5, 1.5), 0.6)  # (..., T, H, 4)
    columns = _soft_bins(motion.place[..., 0, 0, :], (-1, 0, 1), 0.6)  # (..., T, W, 3)
    cells = (rows[..., :, None, :, None] * columns[..., None, :, None, :]).flatten(-4, -3).flatten(-2)

    def by_cell(maps: Tensor) -> Tensor:
        """(..., T, C, H, W) -> (..., T, C, 12): the sums over 4 rows by 3 columns of the actor."""
        return maps.flatten(-2) @ cells

    heading = _directions(flow, 8) * weight
    speeds = _soft_bins((_length(flow) / 1.2 + 0.05).log(), (-1, 0, 1), 0.6).movedim(-1, -4)
    moments = torch.linspace(-1, 1, flow.shape[-4], device=flow.device)
    thirds = _soft_bins(moments, (-0.6, 0, 0.6), 0.35)  # (T, 3)
    limbs = flow - _frame_mean(flow, weight)
    kinds = [
        by_cell((heading.unsqueeze(-4) * speeds).flatten(-4, -3)),
        (by_cell(heading).unsqueeze(-3) * thirds[..., None, None]).flatten(-3, -2),
        by_cell(_directions(limbs, 8) * (weight * _length(limbs).clamp(max=_FAST))),
    ]
    totals = [kind.sum(-3) for kind in kinds]
    counts = torch.cat([total / (total.sum(_PICTURE, keepdim=True) + 1e-12) for total in totals], dim=-2)
    counts = counts.view(*counts.shape[:-2], 7, 8, 4, 3) / len(kinds)
    mirrored = counts.flip(-3, -1).roll(5, -3)  # direction i becomes 4 - i, and the columns swap
    return ((counts + mirrored) / 2).sqrt().flatten(-4), (counts.sqrt() - mirrored.sqrt()).flatten(-4) / 2


def _frame_mean(maps: Tensor, weight: Tensor) -> Tensor:
    return (maps * weight).sum(_PICTURE, keepdim=True) / weight.sum(_PICTURE, keepdim=True)


def _directions(flow: Tensor, count: int) -> Tensor:
    """(..., 2, H, W) -> (..., count, H, W): each vector's share in `count` ways, clockwise from the right."""
    angles = torch.arange(count, device=flow.device)[:, None, None] * (2 * math.pi / count)
    x, y = (flow / (_length(flow) + 1e-6)).split(1, dim=-3)
    shares = torch.addcmul(x * angles.cos(), y, angles.sin()).relu_()
    for _ in range(count.bit_length() - 2):  # the cosine to the power count / 2
        shares.square_()
    shares += 1e-9
    return shares.div_(shares.sum(-3, keepdim=True))


def _soft_bins(values: Tensor, centres: tuple[float, ...], width: float) -> Tensor:
    """(...) -> (..., bins), summing to 1. The floor keeps out denormal numbers, which are slow."""
    # The bins come first in memory, so that each step is a loop over long rows.
    nearness = (
        (values - constant(centres, values.device).view(-1, *[1] * values.ndim)) / width
    ).square_() / -2
    return (nearness - nearness.amax(0)).clamp_(min=-12).softmax(0).movedim(0, -1)


def _length(flow: Tensor) -> Tensor:
    x, y = flow.split(1, dim=-3)
    return torch.addcmul(x * x, y, y).sqrt_()
