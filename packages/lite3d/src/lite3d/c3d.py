"""C3D (Tran et al., 2015) at the clip size of Lite-3DCNN: the paper's large comparison model."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from lite3d.clips import check_clips
from lite3d.layers import MaxPool3d
from lite3d.weights import init_glorot


class C3D(nn.Module):
    """Eight convs, five pools and three dense layers: (B, 3, 20, 32, 32) in [0, 1] -> logits (B, N)."""

    def __init__(self, num_classes: int) -> None:
        super().__init__()
        self.convs = nn.Sequential(
            _stage(3, 64, pool=MaxPool3d((1, 2, 2))),  # (B, 64, 20, 16, 16)
            _stage(64, 128, pool=MaxPool3d(2)),  # (B, 128, 10, 8, 8)
            _stage(128, 256, 256, pool=MaxPool3d(2)),  # (B, 256, 5, 4, 4)
            _stage(256, 512, 512, pool=MaxPool3d(2)),  # (B, 512, 2, 2, 2)
            # The paper names no padding. This one, the original's, gives the parameter count of Table 3.
            _stage(512, 512, 512, pool=MaxPool3d(2, padding=(0, 1, 1))),  # (B, 512, 1, 2, 2)
        )
        self.classifier = nn.Sequential(
            nn.Flatten(),
            *(nn.Linear(2048, 4096), nn.ReLU(), nn.Dropout(0.5)),
            *(nn.Linear(4096, 4096), nn.ReLU(), nn.Dropout(0.5)),
            nn.Linear(4096, num_classes),
        )
        init_glorot(self)

    def forward(self, clips: Tensor) -> Tensor:
        check_clips(clips)
        return self.classifier(self.convs(clips.contiguous(memory_format=torch.channels_last_3d)))


def _stage(*channels: int, pool: nn.Module) -> nn.Sequential:
    """A padded conv and a ReLU from each channel count to the next, then `pool`."""
    layers: list[nn.Module] = []
    for in_channels, out_channels in pairwise(channels):
        layers += [nn.Conv3d(in_channels, out_channels, 3, padding=1), nn.ReLU()]
    return nn.Sequential(*layers, pool)
