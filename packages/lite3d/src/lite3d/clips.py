"""The one clip shape that every model takes."""

from torch import Tensor

CLIP_SHAPE = (3, 20, 32, 32)
"""Channels (RGB), frames, height, width."""


def check_clips(clips: Tensor) -> None:
    """Raise ValueError unless `clips` is a float batch of shape (B, 3, 20, 32, 32)."""
    if clips.shape[1:] != CLIP_SHAPE:
        raise ValueError(
            "clips must have shape (batch, 3 channels, 20 frames, 32 high, 32 wide), "
            f"got {tuple(clips.shape)}"
        )
    if not clips.is_floating_point():
        raise ValueError(f"clips must be floating point, scaled to [0, 1], got {clips.dtype}")
