"""Any timm image model as a frozen backbone, on its own or with motion descriptors."""

import math
from typing import Any, Self

import torch
from torch import Tensor, nn

import motionexcite
from fewshot import Features
from fewshot.features import stack
from fewshot.heads.prototypes import pool_frames
from runner.params import Input

PREFIX = "timm/"
# Each descriptor's squared length, which is its prior weight in the ridge head. See docs/results.md.
DESCRIPTORS = {"scene": 0.8, "parts": 1.0, "flow": 5.5, "direction": 2.0}


class ImageBackbone(nn.Module):
    """(B, T, 3, H, W) -> the features of each frame, (B, T, D).

    With `motion_frames`, the frames come in pairs and the result is `DESCRIPTORS`. Optical flow uses every
    pair, and the image model, which costs far more, only that many frames.
    """

    def __init__(
        self, name: str, weights: str | None, input: Input, motion_frames: int | None = None
    ) -> None:
        super().__init__()
        if motion_frames is not None and (
            input.sampling != "pairs" or input.frames // 2 % max(motion_frames, 1)
        ):
            raise ValueError(
                f"motion_frames needs `sampling: pairs`, and must divide the {input.frames // 2} pairs"
            )
        self.input, self.motion_frames = input, motion_frames
        self.model = _timm_model(name.removeprefix(PREFIX), weights, input.crop).eval().requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    def forward(self, clips: Tensor) -> Features:
        if not self.motion_frames:
            features = self.model(self._prepared(self._unnormalised(clips.flatten(0, 1))))
            return features.float().unflatten(0, clips.shape[:2])
        return stack([self._describe(self._unnormalised(clip), self.motion_frames) for clip in clips])

    def _describe(self, pairs: Tensor, count: int) -> dict[str, Tensor]:
        every = len(pairs) // 2 // count
        frames = self._prepared(pairs[::2][every // 2 :: every])
        final, (maps,) = self.model.forward_intermediates(frames, indices=1, norm=True)
        device = "cpu" if pairs.is_mps else pairs.device.type  # MPS lacks some of the operations below
        with torch.autocast(device, enabled=False):
            motion = motionexcite.Motion.of(pairs.to(device))
            flow, direction = motionexcite.flow_histograms(motion)
            described = {
                "parts": motionexcite.moving_parts(maps.movedim(1, -1).to(device), motion),
                "scene": pool_frames(self.model.forward_head(final, pre_logits=True).float()[None])[0].to(
                    device
                ),
                "flow": flow,
                "direction": direction,
            }
        return {name: math.sqrt(weight) * described[name][None] for name, weight in DESCRIPTORS.items()}

    def _unnormalised(self, frames: Tensor) -> Tensor:
        mean, std = frames.new_tensor([self.input.mean, self.input.std], dtype=torch.float32)[..., None, None]
        return torch.addcmul(mean, frames, std)

    def _prepared(self, frames: Tensor) -> Tensor:
        """From [0, 1] to what the weights expect."""
        mean, std = frames.new_tensor([self.model.pretrained_cfg[key] for key in ("mean", "std")])[
            ..., None, None
        ]
        return ((frames - mean) / std).to(next(self.model.parameters()).dtype)


def _timm_model(name: str, weights: str | None, size: int) -> Any:
    import timm

    if not timm.is_model(name):
        raise ValueError(f"timm has no model {name!r}; `timm.list_models(pretrained=True)` names them")
    options: dict[str, Any] = {}
    try:
        if getattr(timm.get_pretrained_cfg(name), "fixed_input_size", False):
            options["img_size"] = size
        if weights:
            options |= {
                "pretrained": True,
                "pretrained_cfg_overlay": {"file": str(motionexcite.find_weights(weights))},
            }
        return timm.create_model(name, num_classes=0, **options)
    except RuntimeError as error:  # an unknown tag, or weights of another model
        raise ValueError(" ".join(str(error).split())[:200]) from error
