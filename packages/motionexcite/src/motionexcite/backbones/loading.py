"""Backbones by name."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from motionexcite.backbones.base import Backbone, Frames
from motionexcite.backbones.flow import PAIRS, FlowBackbone
from motionexcite.backbones.join import Join
from motionexcite.backbones.presets import PRESETS, SIGLIP2
from motionexcite.backbones.pretrained import Pretrained, native_frames
from motionexcite.backbones.siglip import SiglipBackbone
from motionexcite.backbones.timm_models import TimmBackbone, TimmMotionBackbone
from motionexcite.backbones.transformers_models import TransformersBackbone
from motionexcite.backbones.vjepa import VJEPA2Backbone

_FRAME_SETTINGS = {"frames": "count", "size": "size", "sampling": "sampling", "fit": "fit", "crop": "crop"}


def load_backbone(name: str = "default", **settings: Any) -> Backbone:
    """A pretrained backbone, on the CPU and in float32. Its `for_inference` gives a faster copy.

    Args:
        name: "fast", "default" or "best"; "timm/NAME"; "hf/OWNER/NAME" or "hf/FOLDER", a model of
            `transformers` such as V-JEPA 2; "flow"; "siglip"; or "join".
        settings: `frames`, `size`, `sampling`, `fit` and `crop` replace those of its `Frames`. `weights`
            replaces the published ones. A timm model takes `trainable`, or `motion_frames`. "join" takes
            only `parts`: a list with this function's arguments for each, as a dict.

    Raises:
        WeightsError: if the weights can't be fetched or don't fit.
        ValueError, TypeError: for settings that describe no backbone.
    """
    if name in PRESETS:
        return _join(PRESETS[name], **settings)
    if name == "join":
        return _join(settings.pop("parts", None), **settings)
    changes = {field: settings.pop(key) for key, field in _FRAME_SETTINGS.items() if key in settings}
    if name == "flow":
        return FlowBackbone(replace(PAIRS, **changes), **settings)
    if name == "siglip":
        settings.setdefault("weights", SIGLIP2)
        return SiglipBackbone(frames=replace(Frames(4), **changes), **settings)
    settings.setdefault("weights", name)
    if name.startswith("timm/"):
        return _timm(name, changes, **settings)
    if name.startswith("hf/"):
        return _transformers(changes, **settings)
    known = ", ".join([*PRESETS, "flow", "siglip", "join", "timm/NAME"])
    raise ValueError(f"a backbone's name must be one of {known} or hf/OWNER/NAME, got {name!r}")


def _join(parts: Any, **unused: Any) -> Backbone:
    if unused:
        raise ValueError(f"{min(unused)} can't be set for a join, whose parts have their own settings")
    if not isinstance(parts, list) or not all(isinstance(part, dict) and "name" in part for part in parts):
        raise ValueError(f"parts must be a list of backbones' settings, each with a name, got {parts!r}")
    return Join(*(load_backbone(**part) for part in parts))


def _timm(name: str, changes: dict[str, Any], motion_frames: int | None = None, **settings: Any) -> Backbone:
    name = name.removeprefix("timm/").partition("@")[0]
    if not motion_frames:
        return TimmBackbone(name, Frames(**changes), **settings)
    if settings.pop("trainable", False):
        raise ValueError("a model with motion_frames can't be trainable: its descriptors need no training")
    return TimmMotionBackbone(name, replace(PAIRS, **changes), motion_frames=motion_frames, **settings)


def _transformers(changes: dict[str, Any], weights: str | Path | None, **unused: Any) -> Backbone:
    if unused or not weights:
        raise ValueError(f"a Hugging Face model is frozen, and takes no {min(unused or ['random weights'])}")
    pretrained = Pretrained.open(weights)
    kind = VJEPA2Backbone if pretrained.config.model_type == "vjepa2" else TransformersBackbone
    return kind(pretrained, replace(native_frames(pretrained.source), **changes))
