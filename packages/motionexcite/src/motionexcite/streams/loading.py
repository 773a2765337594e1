"""Stream backbones by name."""

import torch

from motionexcite.backbones.base import Frames
from motionexcite.backbones.timm_models import TimmBackbone
from motionexcite.streams.backbone import StreamBackbone
from motionexcite.streams.presets import STREAMS

_TINY, _TINY_PATCH = "test_vit", 16  # timm's smallest Vision Transformer, and the side of its patches


def load_stream(name: str = "default", *, pretrained: bool = True) -> StreamBackbone:
    """A stream backbone, on the CPU and in float32. Its `for_inference` gives a faster copy.

    Args:
        name: "fast", "default" or "best"; or "motion", which has no image model and needs no download.
        pretrained: False swaps the image model for a tiny one with fixed random weights, for tests.

    Raises:
        WeightsError: if the weights can't be fetched.
    """
    if name not in STREAMS:
        raise ValueError(f"a stream's name must be one of {', '.join(STREAMS)}, got {name!r}")
    preset = STREAMS[name]
    if preset.image_model is None:
        return StreamBackbone(preset, None)
    if pretrained:
        model, frames = preset.image_model, Frames(1, preset.size)
        return StreamBackbone(preset, TimmBackbone(model.removeprefix("timm/"), frames, model))
    tiny = preset._replace(size=preset.size // _TINY_PATCH * _TINY_PATCH, width=16)
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(0)
        return StreamBackbone(tiny, TimmBackbone(_TINY, Frames(1, tiny.size)))
