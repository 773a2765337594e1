"""The kinds of backbone that `network.backbone` can name. Each builds itself, and says what it gives.

`kind_named` is the only place that tells them apart. The published, ready-made kinds are here too.
"""

from typing import TYPE_CHECKING, Any

import motionexcite
from motionexcite.backbones.presets import INT8_SAFE
from runner.params.backbone_kind import BackboneKind
from runner.params.input import Input
from runner.params.trained_backbones import Plugin, ResNet

if TYPE_CHECKING:
    from torch import nn


# The ridge head's prior weights for the descriptors of a timm model with `motion_frames`.
MOTION_WEIGHTS = {"scene": 0.8, "parts": 1.0, "flow": 5.5, "direction": 2.0}


class Flow(BackboneKind):
    """`flow`: optical flow alone. It has no weights."""

    has_transformers, gives_descriptors = False, True

    @property
    def published_weights(self) -> list[str | None]:
        return []


class Timm(BackboneKind):
    """`timm/NAME`: an image model, frame by frame or, with `motion_frames`, pooled by motion."""

    names_its_weights = True

    @staticmethod
    def defaults(name: str, given: dict[str, Any]) -> dict[str, Any]:
        return BackboneKind.defaults(name, given) | {"weights": name}

    def image_network(self, input: Input, weights: str | None) -> "nn.Module":
        name = self.settings.backbone.removeprefix("timm/").partition("@")[0]
        return motionexcite.TimmBackbone(name, input.as_frames(), weights).model

    @property
    def can_learn(self) -> bool:
        return bool(self.settings.backbone_options.get("trainable"))

    @property
    def gives_descriptors(self) -> bool:
        return bool(self.settings.backbone_options.get("motion_frames"))

    @property
    def ridge_options(self) -> dict[str, Any]:
        return {"weights": MOTION_WEIGHTS} if self.gives_descriptors else {}

    def _weights_option(self, weights: str | None) -> dict[str, Any]:
        return {"weights": weights}


class HuggingFace(BackboneKind):
    """`hf/OWNER/NAME` or `hf/FOLDER`: an image or video model of `transformers`."""

    names_its_weights, output_is_known, starts_from_checkpoint = True, False, False
    defaults = staticmethod(Timm.defaults)

    def _weights_option(self, weights: str | None) -> dict[str, Any]:
        return {"weights": self.settings.weights}  # its configuration is needed, even to be filled later


class Joined(BackboneKind):
    """`join`: the backbones in `backbone_options.parts`, as one."""

    gives_descriptors = True

    def build(self, input: Input, weights: str | None, *, trains: bool) -> "nn.Module":
        if input != Input() or self.settings.weights:
            raise ValueError("each part has its own frames and weights; leave out `input` and `weights`")
        if trains:
            raise ValueError("it can't be trained; set `episodes: 0`")
        return motionexcite.load_backbone(self.settings.backbone, **self.settings.backbone_options)

    @property
    def parts(self) -> list[dict[str, Any]]:
        """The arguments of `motionexcite.load_backbone` for each part."""
        parts = self.settings.backbone_options.get("parts")
        if not isinstance(parts, list) or not all(isinstance(one, dict) and "name" in one for one in parts):
            raise ValueError(f"parts must be a list of backbones' settings, each with a name, got {parts!r}")
        return parts

    @property
    def published_weights(self) -> list[str | None]:
        return [part.get("weights", part["name"]) for part in self.parts if part["name"] != "flow"]

    @property
    def is_int8_safe(self) -> bool:
        repositories = {str(name).partition("@")[0].removeprefix("hf/") for name in self.published_weights}
        return bool(repositories) and repositories <= set(INT8_SAFE)

    def pinned(self) -> dict[str, Any]:
        def pin(part: dict[str, Any]) -> dict[str, Any]:
            weights = part["name"] != "flow" and part.get("weights", part["name"])
            return part | {"weights": motionexcite.pin_weights(weights)} if weights else part

        options = self.settings.backbone_options | {"parts": list(map(pin, self.parts))}
        return {"backbone": "join", "backbone_options": options}


class Preset(Joined):
    """`fast`, `default` or `best`: a join whose parts motionexcite lists, under the ridge head."""

    @staticmethod
    def defaults(name: str, given: dict[str, Any]) -> dict[str, Any]:
        return BackboneKind.defaults(name, given) | {"head": "ridge"}

    @property
    def parts(self) -> list[dict[str, Any]]:
        return motionexcite.PRESETS[self.settings.backbone]


def kind_named(name: str) -> type[BackboneKind]:
    """The kind that a backbone's name stands for. An unknown name is refused when it is built."""
    if name.startswith("hf/"):  # a folder may hold a colon, as on Windows
        return HuggingFace
    if ":" in name:
        return Plugin
    if name.startswith("timm/"):
        return Timm
    if "resnet" in name or "resnext" in name:
        return ResNet
    return Preset if name in motionexcite.PRESETS else {"join": Joined, "flow": Flow}.get(name, BackboneKind)
