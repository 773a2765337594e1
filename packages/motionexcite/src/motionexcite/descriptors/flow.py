"""Dense optical flow by coarse-to-fine Lucas-Kanade, and its part that the camera doesn't explain."""

import torch
from torch import Tensor
from torch.nn import functional as F

from motionexcite.backbones.pixels import constant

_COARSEST = 12  # pixels a side
_DAMPING = 2e-4  # where the picture is flat, this keeps the flow that the coarser level found


def optical_flow(first: Tensor, second: Tensor) -> Tensor:
    """Grey images (B, 1, H, W) in [0, 1] -> how far each pixel moves in x and y, (B, 2, H, W)."""
    if min(first.shape[-2:]) < 2 * _COARSEST:
        flow = first.new_zeros(len(first), 2, *first.shape[-2:])
    else:
        coarse = optical_flow(*(F.avg_pool2d(smooth(image), 2) for image in (first, second)))
        flow = 2 * F.interpolate(coarse, first.shape[-2:], mode="bilinear")
    dy, dx = torch.gradient(first, dim=(2, 3))
    xx, xy, yy = _window(torch.cat([dx * dx, dx * dy, dy * dy], dim=1)).split(1, dim=1)
    xx, yy, slopes = xx + _DAMPING, yy + _DAMPING, torch.cat([dx, dy], dim=1)
    determinant, grid = xx * yy - xy * xy, pixel_grid(first)
    for _ in range(2):
        # Linearised about each pixel's own flow, so that a window's pixels solve for one flow together.
        error = first - _warped(second, grid, flow) + dx * flow[:, :1] + dy * flow[:, 1:]
        x, y = (_window(slopes * error) + _DAMPING * flow).split(1, dim=1)
        flow = torch.cat([yy * x - xy * y, xx * y - xy * x], dim=1) / determinant
    return flow


def without_camera(flow: Tensor) -> Tensor:
    """`flow` less the pan, zoom and roll that most of the picture follows: a robust affine fit."""
    basis = F.pad(pixel_grid(flow).flatten(0, 1), (0, 1), value=1)  # (H W, 3)
    vectors = flow.flatten(2).mT  # (B, H W, 2)
    residual = vectors - vectors.median(dim=1, keepdim=True).values
    for _ in range(3):
        weighted = (basis / (0.01 + residual.square().sum(-1, keepdim=True))).mT  # (B, 3, H W)
        residual = vectors - basis @ torch.linalg.solve_ex(weighted @ basis, weighted @ vectors).result
    return residual.mT.reshape(flow.shape)


def pixel_grid(like: Tensor) -> Tensor:
    """(H, W, 2): x and y of each pixel's centre, where the picture spans -1 to 1."""
    rows, columns = ((2 * torch.arange(n, device=like.device) + 1) / n - 1 for n in like.shape[-2:])
    return torch.stack(torch.meshgrid(columns, rows, indexing="xy"), dim=-1)


def _warped(image: Tensor, grid: Tensor, flow: Tensor) -> Tensor:
    grid = grid + flow.movedim(1, -1) * 2 / constant(tuple(image.shape[:1:-1]), flow.device)
    return F.grid_sample(image, grid, padding_mode="border", align_corners=False)


def smooth(x: Tensor) -> Tensor:
    """The 3x3 binomial filter."""
    x = F.pad(x, (1, 1, 1, 1), mode="replicate")
    for axis in (-2, -1):
        before, middle, after = x.unfold(axis, 3, 1).unbind(-1)
        x = (before + after).add_(middle, alpha=2)
    return x.div_(16)


def _window(x: Tensor) -> Tensor:
    return smooth(smooth(smooth(x)))
