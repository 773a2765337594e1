"""The input maps of `LiteMotionCNN`: what a clip shows and how it moves. They have no weights.

With few source videos, a network that sees only frames learns their backgrounds. The motion maps are
blank wherever nothing changes, and their contrast is set clip by clip.
"""

import torch
from torch import Tensor

SNIPPET_STEPS = 4
"""A snippet is a run of five frames, and so has four steps from frame to frame."""

APPEARANCE_CHANNELS = 3
MOTION_CHANNELS = SNIPPET_STEPS + 3 + 1


def appearance(clips: Tensor, starts: Tensor) -> Tensor:
    """The standardised middle frame of each of K snippets: (B, 3, T, H, W), (K,) -> (B, 3, K, H, W)."""
    frames = _middle_frames(clips, starts)
    return _normalize(frames - _clip_mean(frames), floor=0.05)


def motion(clips: Tensor, starts: Tensor) -> Tensor:
    """Motion at three time scales in each of K snippets: (B, 3, T, H, W), (K,) -> (B, 8, K, H, W).

    The channels are the snippet's four changes in brightness from frame to frame, its middle frame's
    deviation from the clip's mean frame, and how much each pixel changes over the whole clip.
    """
    gray = clips.mean(1)  # (B, T, H, W)
    changes = _squash(gray[:, 1:] - gray[:, :-1])  # (B, T - 1, H, W)
    steps = torch.stack([changes[:, starts + step] for step in range(SNIPPET_STEPS)], dim=1)
    deviation = _squash(_middle_frames(clips, starts) - clips.mean(2, keepdim=True))
    activity = changes.abs().mean(1)[:, None, None].expand_as(steps[:, :1])
    return torch.cat([steps, deviation, activity], dim=1)


def _middle_frames(clips: Tensor, starts: Tensor) -> Tensor:
    return clips[:, :, starts + SNIPPET_STEPS // 2]


def _clip_mean(x: Tensor) -> Tensor:
    return x.mean(tuple(range(1, x.ndim)), keepdim=True)


def _normalize(x: Tensor, *, floor: float) -> Tensor:
    """Divide each clip by its root mean square plus `floor`, which keeps mere noise from being blown up."""
    return x / (_clip_mean(x.square()).sqrt() + floor)


def _squash(x: Tensor) -> Tensor:
    """Normalise, then limit to [-2, 2] with tanh, so that a cut or a flash doesn't outweigh the rest."""
    return 2 * torch.tanh(_normalize(x, floor=0.01) / 2)
