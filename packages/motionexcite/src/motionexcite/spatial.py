"""A motion module that keeps where things move, which ME and IFME average away."""

import torch
from torch import Tensor, nn

from motionexcite.convs import use_matmul


class SpatialMotion(nn.Module):
    """Adds each pixel's motion to a feature map: (B, T, `channels`, H, W) -> the same shape."""

    def __init__(self, channels: int, reduction: int = 16) -> None:
        super().__init__()
        narrow = max(8, channels // reduction)
        self.squeeze = nn.Conv2d(channels, narrow, 1, bias=False)
        self.align = nn.Conv2d(narrow, narrow, 3, padding=1, groups=narrow, bias=False)
        self.norm = nn.BatchNorm2d(narrow)
        self.expand = nn.Conv2d(narrow, channels, 1, bias=False)
        nn.init.dirac_(self.align.weight, groups=narrow)
        nn.init.zeros_(self.expand.weight)
        use_matmul(self)

    def forward(self, x: Tensor) -> Tensor:
        z = self.squeeze(x.flatten(0, 1))
        later = self.align(z).unflatten(0, x.shape[:2])
        motion = torch.cat([later[:, 1:], later[:, -1:]], dim=1).flatten(0, 1) - z
        return x + self.expand(self.norm(motion).relu()).unflatten(0, x.shape[:2])
