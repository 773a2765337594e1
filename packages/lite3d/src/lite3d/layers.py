"""Faster forms of the trunk's standard layers. Each gives the values and gradients of the plain one."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class FoldedConv3d(nn.Conv3d):
    """An unpadded 3x3x3 conv, run as a 2D conv over frames stacked in threes. The output is channels-last.

    CPU kernels multiply along the input channels, and three colours alone leave them nearly idle.
    """

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(in_channels, out_channels, kernel_size=3)

    def forward(self, x: Tensor) -> Tensor:
        stacks = torch.stack([x[:, :, :-2], x[:, :, 1:-1], x[:, :, 2:]], dim=2)  # (B, C, 3, T - 2, H, W)
        images = stacks.permute(0, 3, 4, 5, 1, 2).flatten(4).flatten(0, 1)  # (B * (T - 2), H, W, C * 3)
        y = F.conv2d(images.movedim(-1, 1), self.weight.flatten(1, 2), self.bias)
        return y.unflatten(0, (x.shape[0], x.shape[2] - 2)).transpose(1, 2)  # (B, D, T - 2, H - 2, W - 2)


class ElementPReLU(nn.Module):
    """PReLU with a slope for every element, as in Keras: (B, C, T, H, W) -> same.

    An input whose far borders were cut off uses the slopes of the part that is left.
    """

    def __init__(self, channels: int, frames: int, height: int, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.full((frames, height, width, channels), 0.25))

    def forward(self, x: Tensor) -> Tensor:
        x = x.movedim(1, -1)  # (B, T, H, W, C), the order in memory
        _, frames, height, width, _ = x.shape
        slope = self.weight.to(x.dtype)[:frames, :height, :width]
        # On the CPU, the backward passes of prelu and clamp are not vectorised; hardtanh's is.
        negative = F.hardtanh(x, -math.inf, 0.0)
        return torch.addcmul(x, slope - 1, negative).movedim(-1, 1)


class ChannelSoftmax(nn.Module):
    """Softmax over channels that keeps a channels-last tensor in its layout: (B, C, ...) -> same."""

    def forward(self, x: Tensor) -> Tensor:
        return x.movedim(1, -1).softmax(-1).movedim(-1, 1)


class MaxPool3d(nn.MaxPool3d):
    """A max-pool in the input's own precision. CPU autocast would first copy the input to float32."""

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            return super().forward(x)
