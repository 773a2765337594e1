"""From uint8 frames to a network's input, on the device that the frames are on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import torch
from torch import Tensor

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Crop:
    """A square of `side` pixels, mirrored if `flip`, that is cut from every frame of a clip."""

    top: int
    left: int
    side: int
    flip: bool = False

    @classmethod
    def centre(cls, size: int, side: int) -> Self:
        """The middle of frames that are `size` pixels square."""
        return cls((size - side) // 2, (size - side) // 2, side)

    def __call__(self, frames: Tensor) -> Tensor:
        """(..., H, W, 3) -> (..., side, side, 3)."""
        cut = frames[..., self.top : self.top + self.side, self.left : self.left + self.side, :]
        return cut.flip(-2) if self.flip else cut


def normalize(
    frames: Tensor,
    mean: Sequence[float] = IMAGENET_MEAN,
    std: Sequence[float] = IMAGENET_STD,
    dtype: torch.dtype = torch.float32,
) -> Tensor:
    """uint8 (..., H, W, 3) -> (frames / 255 - mean) / std as (..., 3, H, W), channels last in memory."""
    # Repeated along a row, the three channels' constants make the arithmetic a plain vector loop.
    offset, scale = (constant(tuple(part) * frames.shape[-2], frames.device) * 255 for part in (mean, std))
    rows = frames.flatten(-2).to(torch.float32, copy=True).sub_(offset).div_(scale)
    return rows.to(dtype).view(frames.shape).movedim(-1, -3)


@lru_cache(maxsize=64)
def constant(values: tuple[float, ...], device: torch.device) -> Tensor:
    """`values` as a float32 tensor that is made once: each copy to a GPU would wait for its queue."""
    with torch.inference_mode(False):
        return torch.tensor(values, dtype=torch.float32, device=device)
