"""Optical-flow descriptors as a backbone. It has no weights."""

import torch
from torch import Tensor

from motionexcite.backbones.base import Backbone, Frames
from motionexcite.descriptors.motion import Motion, flow_histograms

PAIRS = Frames(32, 224, "pairs")


class FlowBackbone(Backbone):
    """Gives `flow` and `direction`, each (B, 672), as `flow_histograms` describes them.

    Args:
        frames: the frames that it wants, which must be pairs.
    """

    def __init__(self, frames: Frames = PAIRS) -> None:
        if frames.sampling != "pairs":
            raise ValueError(f"optical flow needs `sampling: pairs`, got {frames.sampling}")
        super().__init__(frames)

    def describe(self, *clips: Tensor) -> dict[str, Tensor]:
        (pairs,) = clips
        with torch.autocast(pairs.device.type, enabled=False):
            flow, direction = flow_histograms(motion_in(pairs))
        return {"flow": flow.to(pairs.device), "direction": direction.to(pairs.device)}


def motion_in(pairs: Tensor) -> Motion:
    """The motion in uint8 pairs (B, 2 T, H, W, 3). MPS lacks some operations, so it uses the CPU."""
    red, green, blue = (pairs.cpu() if pairs.is_mps else pairs).unbind(-1)
    return Motion.of_grey(red.short().add_(green).add_(blue).float().div_(3 * 255))
