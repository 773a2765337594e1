"""The built-in stream backbones, as plain data: reading them needs no torch."""

from typing import NamedTuple

from motionexcite.backbones.presets import DINOV2_BASE, DINOV2_SMALL

FPS = 10  # frames read, and steps described, each second
VERSION = 2  # of the features. It rises with any change to their values, so that stored ones aren't reused


class StreamPreset(NamedTuple):
    """What a stream backbone is made of."""

    size: int  # the side of the square that frames are squashed to, in pixels
    image_model: str | None = None  # a timm Vision Transformer; None describes motion alone
    width: int = 0  # the numbers that each descriptor of appearance is reduced to
    changes: bool = False  # whether it also describes the patches that have changed, which takes more disk


STREAMS = {
    "motion": StreamPreset(112),
    "fast": StreamPreset(112, DINOV2_SMALL, 216),
    "default": StreamPreset(168, DINOV2_BASE, 512, changes=True),
    "best": StreamPreset(224, DINOV2_BASE, 512, changes=True),
}
