"""The four convs that Lite-3DCNN and its plain, LSTM and BiLSTM variants share."""

from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lite3d.clips import CLIP_SHAPE, check_clips
from lite3d.cpu_trunk import pad_near_borders, run_trunk
from lite3d.layers import ChannelSoftmax, ElementPReLU, MaxPool3d

NUM_TOKENS = 3
TOKEN_SIZE = 384


class Trunk(nn.Module):
    """Table 1 down to the tokens: (B, 3, 20, 32, 32) -> (B, 3, 384). A token is a horizontal band.

    A GPU waits for operators to be launched, so it runs the layers as they stand. A CPU waits for
    arithmetic and memory, and takes the route of `lite3d.cpu_trunk`. The results are the same.
    """

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            nn.Conv3d(3, 32, 3, padding=1),
            ElementPReLU(32, *CLIP_SHAPE[1:]),
            nn.Conv3d(32, 32, 3, padding=1),
            ChannelSoftmax(),
            MaxPool3d(3),  # (B, 32, 6, 10, 10)
        )
        self.coarse = nn.Sequential(
            nn.Dropout(0.25),
            nn.Conv3d(32, 64, 3, padding=1),
            nn.ReLU(),  # The paper's text says PReLU, but Table 1 gives this layer no parameters.
            nn.Conv3d(64, 64, 3, padding=1),
            ChannelSoftmax(),
            MaxPool3d(3),  # (B, 64, 2, 3, 3)
            nn.Dropout(0.25),
        )

    def forward(self, clips: Tensor) -> Tensor:
        check_clips(clips)
        if torch.compiler.is_compiling() or torch.jit.is_tracing():
            x = self._run_cropped(clips)  # the CPU route's loop would fix the batch size
        elif _takes_cpu_route(clips):
            x = run_trunk(self.fine, self.coarse, clips)
        else:
            x = self.coarse(self.fine(clips.contiguous(memory_format=torch.channels_last_3d)))
        return x.permute(0, 3, 4, 2, 1).flatten(2)  # (B, H, W * T * C)

    def _run_cropped(self, clips: Tensor) -> Tensor:
        """The layers, less the far borders that the first pool discards."""
        conv, *layers = [*self.fine, *self.coarse]
        x = pad_near_borders(clips).contiguous(memory_format=torch.channels_last_3d)
        x = F.conv3d(x, cast(Tensor, conv.weight), cast(Tensor, conv.bias))  # (B, 32, 19, 31, 31)
        for layer in layers:
            x = layer(x)
        return x


def _takes_cpu_route(clips: Tensor) -> bool:
    return clips.is_cpu and len(clips) > 0
