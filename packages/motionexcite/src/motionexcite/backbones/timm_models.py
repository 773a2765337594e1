"""Any timm image model as a backbone, frame by frame or pooled by motion."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn import functional as F

from motionexcite.backbones.base import Backbone, Frames, Precision, dtype_of
from motionexcite.backbones.extras import require
from motionexcite.backbones.flow import motion_in
from motionexcite.backbones.hub import WeightsError, find_weights, no_such_timm_model
from motionexcite.backbones.pixels import normalize
from motionexcite.descriptors.motion import flow_histograms, moving_parts
from motionexcite.kernels.blocks import FastBlock, timm_block_weights


class TimmBackbone(Backbone):
    """Gives `frames`, (B, T, D): the model's features of each frame, under its own normalisation.

    Args:
        name: a name from `timm.list_models()`, with or without its tag.
        frames: the frames that it wants.
        weights: a Hugging Face repository or a file, as `find_weights` takes them, or None for random ones.
        trainable: whether it can be fine-tuned. Otherwise its weights and statistics are fixed.
    """

    def __init__(
        self, name: str, frames: Frames, weights: str | Path | None = None, *, trainable: bool = False
    ) -> None:
        super().__init__(frames)
        if not isinstance(trainable, bool):
            raise ValueError(f"trainable must be true or false, got {trainable!r}")
        self.name, self.trainable = name, trainable
        self.model = _create(name, weights, frames.side).requires_grad_(trainable)
        self.train(trainable)

    def train(self, mode: bool = True) -> Self:
        return super().train(mode and self.trainable)

    def describe(self, *clips: Tensor) -> dict[str, Tensor]:
        return {"frames": self.model(self._pixels(clips[0])).float().unflatten(0, clips[0].shape[:2])}

    def accelerate(self, device: torch.device, precision: Precision) -> None:
        blocks = self.model.blocks if type(self.model).__name__ == "VisionTransformer" else []
        for index, block in enumerate(blocks):
            if weights := timm_block_weights(block):
                blocks[index] = FastBlock(weights, device, precision)
        self.model.to(dtype_of(precision))
        super().accelerate(device, precision)

    def extra_repr(self) -> str:
        return self.name

    def _pixels(self, clips: Tensor) -> Tensor:
        """uint8 (B, T, H, W, 3) -> (B T, 3, H, W), as the weights expect it."""
        mean, std = (self.model.pretrained_cfg[key] for key in ("mean", "std"))
        return normalize(clips, mean, std, next(self.model.parameters()).dtype).flatten(0, 1)


class TimmMotionBackbone(TimmBackbone):
    """A frozen timm model joined with optical flow. It gives four descriptors of a clip.

    `scene` is the mean of the frames' features, `parts` the result of `moving_parts`, and `flow` and
    `direction` those of `flow_histograms`.

    Args:
        name, weights: as for `TimmBackbone`.
        frames: the frames that it wants, which must be pairs. Optical flow uses them all.
        motion_frames: how many of them the image model sees, since it costs far more.
        scales: factors for the descriptors, by name, for a head that can't weigh them itself.
    """

    def __init__(
        self,
        name: str,
        frames: Frames,
        weights: str | Path | None = None,
        *,
        motion_frames: int,
        scales: Mapping[str, float] | None = None,
    ) -> None:
        pairs = frames.count // 2
        if frames.sampling != "pairs" or motion_frames < 1 or pairs % motion_frames:
            raise ValueError(f"motion_frames needs `sampling: pairs`, and must divide the {pairs} pairs")
        super().__init__(name, frames, weights)
        if not hasattr(self.model, "forward_intermediates"):
            raise ValueError(f"motion_frames needs patch features, which timm doesn't give for {name}")
        self.motion_frames, self.scales = motion_frames, dict(scales or {})

    @property
    def workload(self) -> int:
        return self.motion_frames * self.inputs[0].side ** 2

    def describe(self, *clips: Tensor) -> dict[str, Tensor]:
        (pairs,) = clips
        every, shape = pairs.shape[1] // 2 // self.motion_frames, (len(pairs), self.motion_frames)
        pixels = self._pixels(pairs[:, ::2][:, every // 2 :: every])
        final, (maps,) = self.model.forward_intermediates(pixels, indices=1, norm=True)
        frames = self.model.forward_head(final, pre_logits=True).float().unflatten(0, shape)  # (B, F, D)
        with torch.autocast(pairs.device.type, enabled=False):
            motion = motion_in(pairs)
            flow, direction = flow_histograms(motion)
            parts = moving_parts(maps.movedim(1, -1).unflatten(0, shape).to(flow.device), motion)
        scene = F.normalize(F.normalize(frames, dim=-1).mean(dim=1), dim=-1)
        described = {"scene": scene, "parts": parts, "flow": flow, "direction": direction}
        return {name: part.to(pairs.device) * self.scales.get(name, 1) for name, part in described.items()}

    def extra_repr(self) -> str:
        return f"{self.name}, motion_frames={self.motion_frames}, scales={self.scales}"


def _create(name: str, weights: str | Path | None, side: int) -> Any:
    timm = require("timm", name)
    if not timm.is_model(name):
        raise ValueError(no_such_timm_model(name))
    options: dict[str, Any] = {}
    try:
        if getattr(timm.get_pretrained_cfg(name), "fixed_input_size", False):
            options["img_size"] = side
    except RuntimeError as error:  # an unknown tag
        raise ValueError(str(error)) from error
    if weights:
        # `custom_load` would have timm read the file as the .npz that the model was first published in.
        overlay = {"file": str(find_weights(weights)), "custom_load": False}
        options |= {"pretrained": True, "pretrained_cfg_overlay": overlay}
    try:
        return timm.create_model(name, num_classes=0, **options)
    except Exception as error:  # a damaged file, or another model's: each reader has its own errors
        cause = " ".join(str(error).split())[:200]
        raise WeightsError(
            f"can't build {name} at {side} pixels with the weights {weights}: {cause}"
        ) from error
