"""From decoded frames to a network's input, on the device that the frames are on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from runner.params import Input


@dataclass(frozen=True)
class View:
    """One crop and flip, for all frames of a clip."""

    top: int
    left: int
    flip: bool = False

    @classmethod
    def centre(cls, input: Input) -> "View":
        margin = (input.size - input.crop) // 2
        return cls(margin, margin)

    @classmethod
    def random(cls, input: Input, rng: np.random.Generator, *, flip: bool) -> "View":
        top, left = rng.integers(input.size - input.crop + 1, size=2).tolist()
        return cls(top, left, flip and bool(rng.integers(2)))

    def of(self, clip: Tensor, crop: int) -> Tensor:
        cropped = clip[:, self.top : self.top + crop, self.left : self.left + crop]
        return cropped.flip(2) if self.flip else cropped


def to_input(
    clips: Tensor, input: Input, views: Sequence[View] | None = None, dtype: torch.dtype = torch.float32
) -> Tensor:
    """uint8 (B, T, size, size, 3) -> normalised (B, T, 3, crop, crop), with channels last in memory."""
    views = views or [View.centre(input)] * len(clips)
    cropped = torch.stack([view.of(clip, input.crop) for view, clip in zip(views, clips, strict=True)])
    # Repeated along a row, the three channels' constants make the arithmetic a plain vector loop.
    constants = torch.tensor([input.mean, input.std]).repeat(1, input.crop) * 255
    mean, std = constants.to(clips.device, non_blocking=True)
    rows = cropped.flatten(3).float().sub_(mean).div_(std)
    return rows.to(dtype).view(cropped.shape).permute(0, 1, 4, 2, 3)
