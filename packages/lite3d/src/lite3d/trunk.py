"""The four convs that Lite-3DCNN and its plain, LSTM and BiLSTM variants share."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lite3d.clips import CLIP_SHAPE, check_clips
from lite3d.layers import ChannelSoftmax, ElementPReLU, FoldedConv3d, MaxPool3d

NUM_TOKENS = 3
TOKEN_SIZE = 384

# A clip's activations take over 1 MB a layer. For a whole batch they would leave the CPU's cache, and
# their memory would have to come from the operating system again at every step.
_CLIPS_AT_ONCE = 8


class Trunk(nn.Module):
    """Table 1 down to the tokens: (B, 3, 20, 32, 32) -> (B, 3, 384). A token is a horizontal band.

    The first pool reads 18x30x30 of its 20x32x32 input, which depends on 19x31x31 of the first conv's
    output. The layers before that pool compute only this part, and the result is the same.
    """

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            FoldedConv3d(3, 32),
            ElementPReLU(32, *CLIP_SHAPE[1:]),
            nn.Conv3d(32, 32, 3, padding=1),
            ChannelSoftmax(),
            MaxPool3d(3),
        )
        self.coarse = nn.Sequential(
            nn.Dropout(0.25),
            nn.Conv3d(32, 64, 3, padding=1),
            nn.ReLU(),  # The paper's text says PReLU, but Table 1 gives this layer no parameters.
            nn.Conv3d(64, 64, 3, padding=1),
            ChannelSoftmax(),
            MaxPool3d(3),
            nn.Dropout(0.25),
        )

    def forward(self, clips: Tensor) -> Tensor:
        check_clips(clips)
        padded = F.pad(clips, (1, 0, 1, 0, 1, 0))  # the first conv's padding, on the near borders only
        x = torch.cat([self.fine(part) for part in _micro_batches(padded)])  # (B, 32, 6, 10, 10)
        x = self.coarse(x)  # (B, 64, 2, 3, 3)
        return x.permute(0, 3, 4, 2, 1).flatten(2)  # (B, H, W * T * C)


def _micro_batches(clips: Tensor) -> tuple[Tensor, ...]:
    """Split a batch on the CPU. A GPU wants it whole, and a traced loop would fix the batch size."""
    if clips.is_cpu and not torch.compiler.is_compiling():
        return clips.split(_CLIPS_AT_ONCE)
    return (clips,)
