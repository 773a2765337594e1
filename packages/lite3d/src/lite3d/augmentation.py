"""Random changes of view and colour for training. All frames of a clip change alike."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from lite3d.clips import check_clips

# (low, high, n) -> (B, n) random numbers
_Uniform = Callable[[float, float, int], Tensor]


def augment(clips: Tensor, *, flip: bool = True, generator: torch.Generator | None = None) -> Tensor:
    """Crop, mirror and recolour each clip at random: (B, 3, 20, 32, 32) in [0, 1] -> same.

    Turn `flip` off where left and right tell classes apart. `generator` may live on any device; without
    one, torch's global CPU generator is used.
    """
    check_clips(clips)
    source = generator.device if generator is not None else torch.device("cpu")

    def uniform(low: float, high: float, n: int) -> Tensor:
        draws = torch.empty(len(clips), n, device=source).uniform_(low, high, generator=generator)
        return draws.to(clips)

    with torch.autocast(clips.device.type, enabled=False):  # bfloat16 would round small motions away
        return _recolor(_crop(clips, uniform, flip=flip), uniform)


def _crop(clips: Tensor, uniform: _Uniform, *, flip: bool) -> Tensor:
    """Resample a window of the frame. Where it overhangs, the frame is reflected."""
    size = uniform(0.7, 1.0, 1) * uniform(0.9, 1.1, 2)  # (B, 2): x and y, as fractions of the frame
    center = uniform(-1, 1, 2) * ((1 - size).abs() + 0.1)  # the frame spans -1 to 1
    if flip:
        size[:, :1] = size[:, :1].copysign(uniform(-1, 1, 1))
    window = torch.cat([size.diag_embed(), center.unsqueeze(-1)], dim=-1)  # (B, 2, 3)
    planes = clips.flatten(1, 2)  # (B, 3 * T, H, W)
    grid = F.affine_grid(window, list(planes.shape), align_corners=False)
    return F.grid_sample(planes, grid, padding_mode="reflection", align_corners=False).view_as(clips)


def _recolor(clips: Tensor, uniform: _Uniform) -> Tensor:
    """Change saturation, contrast, tint and brightness, which together are one affine map of RGB."""
    saturation = uniform(0.4, 1.6, 1).unsqueeze(-1)
    gain = (uniform(0.7, 1.3, 1) * uniform(0.9, 1.1, 3)).unsqueeze(-1)
    offset = uniform(-0.1, 0.1, 1).unsqueeze(-1)
    mix = gain * (saturation * torch.eye(3).to(clips) + (1 - saturation) / 3)  # (B, 3, 3)
    return torch.baddbmm(offset, mix, clips.flatten(2)).clamp_(0, 1).view_as(clips)
