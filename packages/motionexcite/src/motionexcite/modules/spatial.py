"""A motion module that keeps where things move, which ME and IFME average away."""

import torch
from torch import Tensor, nn

from motionexcite.kernels.convs import use_matmul

_FEWEST_CHANNELS = 8  # however large the reduction, so that the narrow early stages still carry some motion


class SpatialMotion(nn.Module):
    """Adds to each position of a feature map how it changes by the next frame.

    Like ME, it squeezes the channels and subtracts each frame from the next, aligned by a 3x3 convolution.
    Unlike ME, it doesn't pool the difference: after BatchNorm and ReLU, that is expanded and added.
    A new module is the identity, so it can follow any stage of a pretrained network.

    Args:
        channels: C, of the feature maps (B, T, C, H, W) that it takes and returns.
        reduction: the difference has C / `reduction` channels, but at least 8.
    """

    def __init__(self, channels: int, reduction: int = 16) -> None:
        super().__init__()
        if reduction < 1:
            raise ValueError(f"reduction must be at least 1, got {reduction}")
        narrow = max(_FEWEST_CHANNELS, channels // reduction)
        self.squeeze = nn.Conv2d(channels, narrow, 1, bias=False)
        self.align = nn.Conv2d(narrow, narrow, 3, padding=1, groups=narrow, bias=False)
        self.norm = nn.BatchNorm2d(narrow)
        self.expand = nn.Conv2d(narrow, channels, 1, bias=False)
        nn.init.dirac_(self.align.weight, groups=narrow)  # a still clip then has no motion
        nn.init.zeros_(self.expand.weight)
        use_matmul(self)

    def forward(self, x: Tensor) -> Tensor:
        channels = self.squeeze.in_channels
        if x.ndim != 5 or x.shape[2] != channels:
            raise ValueError(f"input must be (B, T, {channels}, H, W), got {tuple(x.shape)}")
        frames = x.flatten(0, 1)
        z = self.squeeze(frames)
        aligned = self.align(z).movedim(1, -1).unflatten(0, x.shape[:2])  # (B, T, H, W, C / r), as in memory
        later = torch.cat([aligned[:, 1:], aligned[:, -1:]], dim=1)  # the last frame is its own next
        motion = later.flatten(0, 1).movedim(-1, 1) - z
        return (frames + self.expand(self.norm(motion).relu_())).unflatten(0, x.shape[:2])
