"""Settings that say which frames a network sees."""

from typing import Literal, Self

from pydantic import Field, model_validator

from runner.params.section import Pixels, Section


class Input(Section):
    """How a video becomes what a network sees. A checkpoint carries its own."""

    sampling: Literal["tsn", "frame_skip", "pairs"] = "tsn"
    frames: int = Field(default=8, ge=1, le=64)
    size: Pixels = 256
    crop: Pixels = 224
    fit: Literal["stretch", "pad"] = "stretch"
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    std: tuple[float, float, float] = (0.229, 0.224, 0.225)

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.crop > self.size:
            raise ValueError(f"crop must be at most size ({self.size}), got {self.crop}")
        if self.sampling == "pairs" and self.frames % 2:
            raise ValueError(f"pairs need an even number of frames, got {self.frames}")
        if min(self.std) <= 0:
            raise ValueError(f"std must be above 0, got {list(self.std)}")
        return self
