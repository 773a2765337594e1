"""Layers that PyTorch lacks, or runs slowly on channels-last tensors."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class ElementPReLU(nn.Module):
    """PReLU with a slope for every element, as in Keras: (B, C, T, H, W) -> same.

    An input whose far borders were cut off uses the slopes of the part that is left.
    """

    def __init__(self, channels: int, frames: int, height: int, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.full((frames, height, width, channels), 0.25))

    def forward(self, x: Tensor) -> Tensor:
        x = x.movedim(1, -1)  # (B, T, H, W, C), the order in memory
        slopes = self.weight[: x.shape[1], : x.shape[2], : x.shape[3]]
        return F.prelu(x.flatten(1), slopes.flatten()).view_as(x).movedim(-1, 1)


class ChannelSoftmax(nn.Module):
    """Softmax over channels that keeps a channels-last tensor in its layout: (B, C, ...) -> same."""

    def forward(self, x: Tensor) -> Tensor:
        return x.movedim(1, -1).softmax(-1).movedim(-1, 1)


class MaxPool3d(nn.MaxPool3d):
    """A max-pool in the input's own precision. CPU autocast would first copy the input to float32."""

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            return super().forward(x)
