"""ME and IFME: gate each frame's channels by how they differ from a later frame's.

Two things depart from the papers, so that the modules start to learn at once: the 3x3 convolution starts as
the identity, and BatchNorm scales the difference. Without them, what reaches the gate is mostly appearance,
and so small that bfloat16 rounds the gate away. `paper=True` leaves both out.

The papers squeeze the channels, convolve, subtract, and only then take the spatial mean. All of that is
linear, so the mean is taken first here: the result is the same, and no feature map is ever convolved.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class _Excitation(nn.Module):
    """What ME and IFME share: x + gate * x, on (B, T, C, H, W)."""

    def __init__(self, channels: int, reduction: int = 16, *, paper: bool = False) -> None:
        super().__init__()
        if not 1 <= reduction <= channels:
            raise ValueError(f"reduction must lie in 1..{channels}, the channels, got {reduction}")
        narrow = channels // reduction
        self.squeeze = nn.Conv2d(channels, narrow, 1, bias=False)
        self.align = nn.Conv2d(narrow, narrow, 3, padding=1, groups=narrow, bias=False)
        self.norm = nn.Identity() if paper else nn.BatchNorm1d(narrow)
        self.expand = nn.Conv2d(narrow, channels, 1, bias=False)
        nn.init.zeros_(self.expand.weight)  # a pretrained network starts out with the features it had
        if not paper:
            nn.init.dirac_(self.align.weight, groups=narrow)  # a still clip then has no motion

    def motion(self, current: Tensor, aligned: Tensor) -> Tensor:
        """Spatial means of z and of conv3x3(z), both (B, T, C / r) -> each frame's difference."""
        raise NotImplementedError

    def gate(self, excitation: Tensor) -> Tensor:
        """The expanded difference, (B, T, C) -> the share of x that is added to x."""
        return excitation.sigmoid()

    def forward(self, x: Tensor) -> Tensor:
        channels = self.squeeze.in_channels
        if x.ndim != 5 or x.shape[2] != channels:
            raise ValueError(f"input must be (B, T, {channels}, H, W), got {tuple(x.shape)}")
        windows = F.linear(_window_means(x), self.squeeze.weight.flatten(1))  # (B, T, 9, C / r); Eq. 6
        aligned = (windows * self.align.weight.flatten(1).T).sum(dim=2)
        motion = self.motion(windows[:, :, 4], aligned)  # Eq. 7-8; the middle window is the whole map
        motion = self.norm(motion.flatten(0, 1)).view_as(motion)
        gate = self.gate(F.linear(motion, self.expand.weight.flatten(1)))  # Eq. 9
        return torch.addcmul(x, x, gate[..., None, None])  # Eq. 10


class MotionExcitation(_Excitation):
    """ME: gates each frame's channels by their difference from the next frame's, as in TEA (Li et al., 2020).

    It takes and returns feature maps (B, T, `channels`, H, W), and starts as the identity. The difference has
    `channels / reduction` channels, and is zero for the last frame. `paper=True` gives the plain equations.
    """

    def motion(self, current: Tensor, aligned: Tensor) -> Tensor:
        return F.pad(aligned[:, 1:] - current[:, :-1], (0, 0, 0, 1))

    def gate(self, excitation: Tensor) -> Tensor:
        return excitation.sigmoid() - 0.5


class IntervalFrameMotionExcitation(_Excitation):
    """IFME: gates each frame's channels by their difference from those two frames on (HME-Net, Eq. 6-10).

    Its arguments and shapes are `MotionExcitation`'s. It starts as a uniform gain of 1.5. The clip's last two
    frames stand in for those beyond its end.
    """

    def motion(self, current: Tensor, aligned: Tensor) -> Tensor:
        return torch.cat([aligned[:, 2:], aligned[:, -2:]], dim=1) - current


class CentredIFME(IntervalFrameMotionExcitation):
    """IFME with ME's gate, so that it starts as the identity. A gain of 1.5 would upset frozen stages."""

    gate = MotionExcitation.gate


def _window_means(x: Tensor) -> Tensor:
    """What each tap of a zero-padded 3x3 kernel sees on average: (B, T, C, H, W) -> (B, T, 9, C)."""
    rows, columns = (_taps(length, x) for length in x.shape[-2:])
    sums = torch.kron(rows, columns) @ x.flatten(3).mT  # (9, H W) @ (B, T, H W, C)
    return sums / (x.shape[-2] * x.shape[-1])


def _taps(length: int, like: Tensor) -> Tensor:
    """(3, length): the positions that the taps at -1, 0 and +1 reach."""
    position = torch.arange(length, device=like.device)
    return torch.stack([position < length - 1, position >= 0, position > 0]).to(like.dtype)
