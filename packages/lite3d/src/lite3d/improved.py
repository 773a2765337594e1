"""A variant that is not in the paper: smaller, faster to train, and better on unseen source videos."""

import torch
from torch import Tensor, nn

from lite3d import cues
from lite3d.clips import CLIP_SHAPE, check_clips

_NUM_STARTS = CLIP_SHAPE[1] - cues.SNIPPET_STEPS  # frames at which a snippet can start
_TRAINING_STRIDE = 4
_EVAL_STRIDE = 2
_APPEARANCE_DROPOUT = 0.5


class LiteMotionCNN(nn.Module):
    """A 2D network over short snippets, averaged over time: (B, 3, 20, 32, 32) in [0, 1] -> logits (B, N).

    Each snippet is one image whose channels are the appearance and motion maps of `lite3d.cues`.
    Training sees four random snippets a clip, as in TSN (Wang et al., 2016), and hides the appearance of
    half the clips. Evaluation sees eight evenly spaced snippets. Train it with `lite3d.augment`.
    """

    def __init__(self, num_classes: int) -> None:
        super().__init__()
        self.convs = nn.Sequential(
            _conv(cues.APPEARANCE_CHANNELS + cues.MOTION_CHANNELS, 32, size=4, stride=2),  # 16x16
            _conv(32, 64, stride=2),  # 8x8
            _conv(64, 64),
            _conv(64, 128, stride=2),  # 4x4
            _conv(128, 128),
        )
        self.classifier = nn.Sequential(nn.Dropout(0.2), nn.Linear(128, num_classes))

    def forward(self, clips: Tensor) -> Tensor:
        check_clips(clips)
        snippets = self._snippets(clips)  # (B, K, H, W, C)
        maps = self.convs(snippets.flatten(0, 1).movedim(-1, 1))  # (B * K, 128, 4, 4), channels-last
        features = maps.mean((2, 3)).unflatten(0, snippets.shape[:2])  # (B, K, 128)
        return self.classifier(features.mean(1))

    def _snippets(self, clips: Tensor) -> Tensor:
        stride = _TRAINING_STRIDE if self.training else _EVAL_STRIDE
        starts = torch.arange(0, _NUM_STARTS, stride, device=clips.device)
        if self.training:
            starts += torch.randint_like(starts, stride)
        appearance = cues.appearance(clips, starts)
        if self.training:
            appearance = appearance * (torch.rand_like(clips[:, :1, :1, :1, :1]) >= _APPEARANCE_DROPOUT)
        return torch.cat([appearance, cues.motion(clips, starts)], dim=1).movedim(1, -1)


def _conv(in_channels: int, out_channels: int, *, size: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, size, stride, padding=1, bias=False),
        nn.BatchNorm2d(out_channels),
        nn.ReLU(inplace=True),
    )
