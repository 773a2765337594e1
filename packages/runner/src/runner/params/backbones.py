"""The kinds of backbone that `network.backbone` can name. Each builds itself, and says what it gives.

`kind_named` is the only place that tells them apart. Nothing but `build` imports torch.
"""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import motionexcite
from motionexcite.backbones.presets import INT8_SAFE
from runner.errors import UserError
from runner.files.plugins import describe_failure, load_class
from runner.notes import Note
from runner.params.input import Input
from runner.progress import say

if TYPE_CHECKING:
    from torch import nn

    from runner.params.network import BackboneSettings

# The ridge head's prior weights for the descriptors of a timm model with `motion_frames`.
MOTION_WEIGHTS = {"scene": 0.8, "parts": 1.0, "flow": 5.5, "direction": 2.0}


@dataclass(frozen=True)
class BackboneKind:
    """A frozen backbone that `motionexcite.load_backbone` knows by name. Subclasses say how theirs differ."""

    settings: "BackboneSettings"
    has_resnet_settings: ClassVar[bool] = False  # `me`, `ifme`, `spatial` and `width` apply, and Grad-CAM
    has_transformers: ClassVar[bool] = True  # it may have blocks that can run in int8
    names_its_weights: ClassVar[bool] = False  # its name alone gives a whole model, so `--model` takes it
    loads_weights: ClassVar[bool] = True  # it takes a file or a repository as `weights`
    output_is_known: ClassVar[bool] = True  # if not, only a trial shows which heads its features suit

    @staticmethod
    def defaults(name: str, given: dict[str, Any]) -> dict[str, Any]:
        """The `network` settings that hold for the backbone `name`, unless they are `given`."""
        return {"weights": None, "me": False, "ifme": False}

    def build(self, input: Input, weights: str | None, *, trains: bool) -> "nn.Module":
        """A `motionexcite.Backbone` or a plain network, filled from `weights` unless that is None.

        Raises `ValueError`, `TypeError` or `motionexcite.WeightsError` if the settings describe none.
        """
        name, options = self.settings.backbone, self.settings.backbone_options
        frames = input.model_dump(exclude={"mean", "std"})
        if taken := options.keys() & {*frames, "weights"}:
            raise ValueError(f"{min(taken)} is set under `input` or `network`, not among backbone_options")
        if (input.mean, input.std) != (Input().mean, Input().std):
            text = f"The backbone {name} has its own normalisation, so `input`'s `mean` and `std` are unused"
            say(Note("unused-setting", text))
        return motionexcite.load_backbone(name, **frames, **options, **self._weights_option(weights))

    def image_network(self, input: Input, weights: str | None) -> "nn.Module":
        """The bare network for one frame, into which adapters can go."""
        raise ValueError("adapters and LoRA need one of torchvision's ResNets, or a timm/NAME")

    def pinned_base(self) -> str | None:
        """The repository, at one commit, whose weights training leaves alone; a checkpoint omits those."""
        return None

    @property
    def published_weights(self) -> list[str | None]:
        """Where each part takes its starting weights from. None stands for random ones."""
        return [self.settings.weights]

    @property
    def origin(self) -> str | None:
        """What a record says of the starting weights, or None if it has none."""
        return " and ".join(dict.fromkeys(filter(None, self.published_weights))) or None

    @property
    def starts_from_checkpoint(self) -> bool:
        """Whether `weights` names the pre-training stage's output, or another checkpoint's folder."""
        weights = self.settings.weights
        return weights is not None and (weights == "pretrained" or Path(weights).is_dir())

    @property
    def plugins(self) -> list[str]:
        """Each `module:Class` whose code it runs."""
        return []

    @property
    def unused_settings(self) -> dict[str, str]:
        """The settings of the motion modules that don't apply to it, each with the reason."""
        reason = f"it is for torchvision's ResNets, not for {self.settings.backbone}"
        return dict.fromkeys(("me", "ifme", "reduction", "excitation", "spatial", "width"), reason)

    @property
    def can_learn(self) -> bool:
        """Whether training may change it."""
        return False

    @property
    def gives_descriptors(self) -> bool:
        """Whether the settings alone show that it describes whole clips, not frames."""
        return False

    @property
    def ridge_options(self) -> dict[str, Any]:
        """The defaults of the ridge head on its features."""
        return {}

    @property
    def is_int8_safe(self) -> bool:
        """Whether it is known to lose no accuracy in int8, so that `precision: auto` may choose that."""
        return False

    def pinned(self) -> dict[str, Any]:
        """The changes to its settings after which they name the same weights in any release."""
        return {"weights": self.settings.weights and motionexcite.pin_weights(self.settings.weights)}

    def _weights_option(self, weights: str | None) -> dict[str, Any]:
        return {"weights": self.settings.weights} if self.settings.weights else {}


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


class Join(BackboneKind):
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


class Preset(Join):
    """`fast`, `default` or `best`: a join whose parts motionexcite lists, under the ridge head."""

    @staticmethod
    def defaults(name: str, given: dict[str, Any]) -> dict[str, Any]:
        return BackboneKind.defaults(name, given) | {"head": "ridge"}

    @property
    def parts(self) -> list[dict[str, Any]]:
        return motionexcite.PRESETS[self.settings.backbone]


class ResNet(BackboneKind):
    """`resnet50` and torchvision's other ResNets, with HME-Net's motion modules."""

    has_resnet_settings, has_transformers, can_learn = True, False, True

    @staticmethod
    def defaults(name: str, given: dict[str, Any]) -> dict[str, Any]:
        gates = not given.get("adapters") and given.get("lora") is None
        return {"weights": None if given.get("width") else f"timm/{name}.tv_in1k", "me": gates, "ifme": gates}

    def image_network(self, input: Input, weights: str | None) -> "nn.Module":
        width = self.settings.width
        if width and weights:
            raise ValueError(f"width {width} doesn't fit the weights {weights}; set `weights: null`")
        resnet = motionexcite.load_resnet(self.settings.backbone, weights)
        return motionexcite.narrow_resnet(resnet, width) if width else resnet

    def build(self, input: Input, weights: str | None, *, trains: bool) -> "nn.Module":
        import torch

        own = self.settings
        backbone = motionexcite.HMEResNet(
            self.image_network(input, weights),
            own.reduction,
            me=own.me,
            ifme=own.ifme,
            paper=own.excitation == "paper",
            spatial=own.spatial,
            **own.backbone_options,
        )
        return backbone.to(memory_format=torch.channels_last)


class Adapted(BackboneKind):
    """A ResNet or a timm model with `adapters` or `lora`. The rest is frozen, unless it is `trainable`."""

    output_is_known, can_learn = False, True

    def build(self, input: Input, weights: str | None, *, trains: bool) -> "nn.Module":
        import torch

        own = self.settings
        if own.backbone_options.keys() - {"trainable"}:
            raise ValueError("with adapters or LoRA, the only one of its backbone_options is `trainable`")
        network = kind_named(own.backbone)(own).image_network(input, weights)
        after: dict[str, list[Any]] = {}
        for adapter in own.adapters:
            for stage in adapter.after:
                after.setdefault(stage, []).append(partial(adapter.build, reduction=own.reduction))
        lora = own.lora and motionexcite.LoRA(**own.lora.model_dump())
        adapted = motionexcite.AdaptedNetwork(network, after, lora, **own.backbone_options)
        return adapted.to(memory_format=torch.channels_last)

    def pinned_base(self) -> str | None:
        weights = None if self.settings.backbone_options.get("trainable") else self.pinned()["weights"]
        return weights if motionexcite.is_pinned(weights) else None

    @property
    def plugins(self) -> list[str]:
        return [adapter.module for adapter in self.settings.adapters if adapter.is_plugin]

    @property
    def unused_settings(self) -> dict[str, str]:
        unused = dict.fromkeys(("me", "ifme", "spatial", "excitation"), "its modules are those in `adapters`")
        if all(adapter.is_plugin or "reduction" in adapter.options for adapter in self.settings.adapters):
            unused["reduction"] = "no adapter takes it"
        return (
            unused
            if kind_named(self.settings.backbone) is ResNet
            else unused | {"width": "it is for ResNets"}
        )


class Plugin(BackboneKind):
    """`module:Class`: the user's own, which loads its own weights."""

    loads_weights, output_is_known, can_learn = False, False, True

    def build(self, input: Input, weights: str | None, *, trains: bool) -> "nn.Module":
        from torch import nn

        from motionexcite.modules.new_layers import marking_library_layers

        plugin = load_class(self.settings.backbone, nn.Module)
        try:
            with marking_library_layers():
                built = plugin(**self.settings.backbone_options)
        except Exception as error:
            raise UserError(f"backbone {self.settings.backbone}: {describe_failure(error)}") from error
        wanted = [replace(one, crop=one.side) for one in input.as_backbone(built).inputs]
        if trains and wanted != [input.as_frames()]:
            raise ValueError(f"it wants {wanted}, but training gives it `input`")
        return built

    @property
    def plugins(self) -> list[str]:
        return [self.settings.backbone]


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
    return Preset if name in motionexcite.PRESETS else {"join": Join, "flow": Flow}.get(name, BackboneKind)
