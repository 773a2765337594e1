"""Optical flow at a few tenths of a millisecond a frame, by coarse-to-fine Lucas-Kanade.

Every blur and change of scale is a product with a small matrix from each side, which a CPU computes several
times as fast as a convolution. Each level solves for the flow at half of its own resolution.
"""

from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional as F

SIDE = 112  # of the finest level. Speeds are in pixels of this size, from one frame to the next
_LEVELS = ((14, 2), (28, 2), (56, 2), (SIDE, 1))  # each level's side, and how often its flow is refined
_BLUR, _WINDOW = 0.5, 1.6  # Gaussian widths in a level's pixels: of its picture, and of the pixels that vote
_DAMPING = 2e-4  # where the picture is flat, this keeps the flow that the coarser level found


def brightness(frames: Tensor) -> Tensor:
    """uint8 RGB (T, S, S, 3) -> (T, SIDE, SIDE), from 0 to 1."""
    red, green, blue = frames.unbind(-1)
    grey = red.short().add_(green).add_(blue).float().div_(3 * 255)
    return grey if grey.shape[-1] == SIDE else resized(grey, SIDE, 0.4)


def flow_between(first: Tensor, second: Tensor) -> Tensor:
    """Two batches of `brightness` -> how far each place moves in x and y, (T, 2, SIDE / 2, SIDE / 2)."""
    flow = first.new_zeros(len(first), 2, 1, 1)  # in units of half the picture, as `grid_sample` takes it
    for side, refinements in _LEVELS:
        earlier, later = (grey if side == SIDE else resized(grey, side, _BLUR) for grey in (first, second))
        slopes = torch.stack(torch.gradient(earlier, dim=(2, 1), spacing=2 / side), dim=1)  # (T, 2, H, W)
        dx, dy = slopes.unbind(1)
        damping = _DAMPING * (side / 2) ** 2
        xx, xy, yy = (resized(a * b, side // 2, _WINDOW / 2) for a, b in ((dx, dx), (dx, dy), (dy, dy)))
        xx, yy = xx + damping, yy + damping
        determinant = xx * yy - xy * xy
        for _ in range(refinements):
            dense = _enlarged(flow, side)
            places = (dense + _grid(side, flow.device)).movedim(1, -1)
            warped = F.grid_sample(later[:, None], places, padding_mode="border", align_corners=False)[:, 0]
            # Linearised about each pixel's own flow, so that a window's pixels solve for one flow together.
            error = (earlier - warped).addcmul_(dx, dense[:, 0]).addcmul_(dy, dense[:, 1])
            votes = resized(slopes * error[:, None], side // 2, _WINDOW / 2)
            x, y = votes.add_(_enlarged(flow, side // 2), alpha=damping).unbind(1)
            flow = torch.stack([yy * x - xy * y, xx * y - xy * x], dim=1).div_(determinant[:, None])
    return flow.mul_(SIDE / 2)


def resized(maps: Tensor, side: int, blur: float) -> Tensor:
    """(..., S, S) -> (..., side, side), through a Gaussian that is `blur` of the new pixels wide."""
    matrix = _gaussian_rows(maps.shape[-1], side, blur, maps.device)
    return matrix @ (maps @ matrix.T)


def centres(count: int, device: torch.device) -> Tensor:
    """The middles of `count` equal parts of -1 to 1."""
    return (2 * torch.arange(count, device=device) + 1) / count - 1


def _enlarged(maps: Tensor, side: int) -> Tensor:
    if maps.shape[-1] == side:
        return maps
    matrix = _linear_rows(maps.shape[-1], side, maps.device)
    return matrix @ (maps @ matrix.T)


@lru_cache(maxsize=64)
def _gaussian_rows(old: int, new: int, blur: float, device: torch.device) -> Tensor:
    distances = (centres(new, device)[:, None] - centres(old, device)) * new / 2 / blur
    # Cut off, since products with the tails would be denormal numbers, which CPUs compute slowly.
    return F.normalize(torch.exp(-(distances**2) / 2) * (distances.abs() < 3.5), p=1, dim=1)


@lru_cache(maxsize=64)
def _linear_rows(old: int, new: int, device: torch.device) -> Tensor:
    return F.interpolate(torch.eye(old, device=device)[None], new, mode="linear")[0].T.contiguous()


@lru_cache(maxsize=64)
def _grid(side: int, device: torch.device) -> Tensor:
    return torch.stack(torch.meshgrid(centres(side, device), centres(side, device), indexing="xy"))
