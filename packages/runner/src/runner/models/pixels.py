"""A model's `input` settings, applied to frames for training."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

import motionexcite
from runner.params import Input


@dataclass(frozen=True)
class Placement:
    """Where a clip's crop lies, and whether it is mirrored."""

    top: int
    left: int
    flip: bool = False

    @classmethod
    def random(cls, input: Input, rng: np.random.Generator, *, flip: bool) -> "Placement":
        """Anywhere in the frame; with `flip`, mirrored half of the time."""
        top, left = rng.integers(input.size - input.crop + 1, size=2).tolist()
        return cls(top, left, flip and bool(rng.integers(2)))


def cropped(clips: Tensor, input: Input, placements: Sequence[Placement] | None = None) -> Tensor:
    """uint8 (B, T, size, size, 3) -> (B, T, crop, crop, 3): each clip's crop, or else its centre."""
    if not placements:
        return motionexcite.Crop.centre(input.size, input.crop)(clips)
    crops = (motionexcite.Crop(one.top, one.left, input.crop, one.flip) for one in placements)
    return torch.stack([crop(clip) for crop, clip in zip(crops, clips, strict=True)])


def to_input(
    clips: Tensor,
    input: Input,
    placements: Sequence[Placement] | None = None,
    dtype: torch.dtype = torch.float32,
) -> Tensor:
    """`cropped`, then normalised for a plain network: (B, T, 3, crop, crop), channels last in memory."""
    return motionexcite.normalize(cropped(clips, input, placements), input.mean, input.std, dtype)
