"""Settings that say which frames a network sees."""

from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, model_validator

import motionexcite
from runner.params.section import Pixels, Section

if TYPE_CHECKING:
    from torch import nn

# TRX's code takes even steps that leave out the first and last frames, resizes the short side to 256, cuts
# out 224, and leaves the pixels in [0, 1].
_NAMED = {"trx": {"sampling": "linspace", "fit": "crop", "mean": (0, 0, 0), "std": (1, 1, 1)}}


class Input(Section):
    """How a video becomes what a network sees. A checkpoint carries its own."""

    sampling: Literal["tsn", "frame_skip", "linspace", "pairs"] = "tsn"
    frames: int = Field(default=8, ge=1, le=64)
    size: Pixels = 256
    crop: Pixels = 224
    fit: Literal["stretch", "pad", "crop"] = "stretch"
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    std: tuple[float, float, float] = (0.229, 0.224, 0.225)

    def as_frames(self) -> "motionexcite.Frames":
        """The frames that these settings ask for."""
        return motionexcite.Frames(self.frames, self.size, self.sampling, self.fit, self.crop)

    def as_backbone(self, network: "nn.Module") -> "motionexcite.Backbone":
        """`network` behind the interface that takes uint8 frames. A plain network sees this input."""
        if isinstance(network, motionexcite.Backbone):
            return network
        return motionexcite.NetworkBackbone(network, self.as_frames(), self.mean, self.std)

    @model_validator(mode="before")
    @classmethod
    def _by_name(cls, given: Any) -> Any:
        """`input: trx` stands for the settings that take frames and pixels as that method's code does."""
        if isinstance(given, str) and given not in _NAMED:
            raise ValueError(f"must be a section of settings or {' or '.join(_NAMED)}, got {given!r}")
        return _NAMED[given] if isinstance(given, str) else given

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.crop > self.size:
            raise ValueError(f"crop must be at most size ({self.size}), got {self.crop}")
        if self.sampling == "pairs" and self.frames % 2:
            raise ValueError(f"pairs need an even number of frames, got {self.frames}")
        if min(self.std) <= 0:
            raise ValueError(f"std must be above 0, got {list(self.std)}")
        return self
