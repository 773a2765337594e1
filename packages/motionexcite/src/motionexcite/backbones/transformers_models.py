"""Image and video models of `transformers` as frozen backbones."""

from typing import Any, Self

import torch
from torch import Tensor
from torch.nn import functional as F

from motionexcite.backbones.base import Backbone, Frames, Precision, dtype_of
from motionexcite.backbones.hub import WeightsError
from motionexcite.backbones.pixels import normalize
from motionexcite.backbones.pretrained import Pretrained, native_frames


class TransformersBackbone(Backbone):
    """An image model gives `frames`, (B, T, D). A video model gives `tokens`, (B, D), of unit length.

    A frame's features are the model's pooled output, or its mean token where it has no trained pooler.
    `tokens` is the mean of the layer-normalised tokens. Of a model such as CLIP, the image half is used.

    Args:
        pretrained: the model's files.
        frames: the frames that it wants.
    """

    def __init__(self, pretrained: Pretrained, frames: Frames) -> None:
        import transformers

        super().__init__(frames)
        model, missing = pretrained.load(transformers.AutoModel)
        self.model: Any = getattr(model, "vision_model", model)
        if not self.model.main_input_name.startswith("pixel_values"):
            raise ValueError(f"{pretrained.source} is no image or video model")
        if lacking := [name for name in missing if "pooler" not in name]:
            raise WeightsError(f"{pretrained.source} lacks weights such as {min(lacking)}")
        self.pooled, self.video = not missing, hasattr(pretrained.config, "num_frames")
        self.mean, self.std = pretrained.normalisation()
        self.train(False)
        self._try(frames, pretrained)

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    def describe(self, *clips: Tensor) -> dict[str, Tensor]:
        pixels = normalize(clips[0], self.mean, self.std, self.model.dtype)
        if self.video:
            tokens = self.model(pixels).last_hidden_state.float()
            return {"tokens": F.normalize(F.layer_norm(tokens, tokens.shape[-1:]).mean(dim=1), dim=-1)}
        output = self.model(pixels.flatten(0, 1))
        if not self.pooled or (features := getattr(output, "pooler_output", None)) is None:
            hidden = output.last_hidden_state  # tokens (B T, N, D), or maps (B T, D, H, W)
            features = hidden.mean(dim=1 if hidden.ndim == 3 else (2, 3))
        return {"frames": features.float().flatten(1).unflatten(0, pixels.shape[:2])}

    def accelerate(self, device: torch.device, precision: Precision) -> None:
        self.model.to(dtype_of(precision))
        super().accelerate(device, precision)

    def extra_repr(self) -> str:
        return f"mean={self.mean}, std={self.std}"

    def _try(self, frames: Frames, pretrained: Pretrained) -> None:
        """Many models take only the size that they were trained at, and each says so in its own way."""
        blank = torch.zeros(
            1, frames.count if self.video else 1, frames.side, frames.side, 3, dtype=torch.uint8
        )
        try:
            self.describe(blank)
        except (RuntimeError, ValueError, TypeError, AttributeError) as error:
            own = native_frames(pretrained.source)
            raise ValueError(
                f"{pretrained.source} can't take {frames.count} frames of {frames.side} pixels; it was made "
                f"for {own.count} of {own.size}: {str(error).splitlines()[0][:160]}"
            ) from error
