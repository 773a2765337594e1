"""The kinds of backbone that are meant to be trained: HME-Net's ResNet, an adapted network, and a plugin."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import motionexcite
from runner.errors import UserError
from runner.files.plugins import describe_failure, load_class
from runner.params.backbone_kind import BackboneKind
from runner.params.input import Input

if TYPE_CHECKING:
    from torch import nn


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
        network = own.named_kind.image_network(input, weights)
        after: dict[str, list[Any]] = {}
        for adapter in own.adapters:
            for stage in adapter.after:
                after.setdefault(stage, []).append(partial(adapter.build, reduction=own.reduction))
        lora = motionexcite.LoRA(**own.lora.model_dump()) if own.lora else None
        adapted = motionexcite.AdaptedNetwork(network, after, lora, **own.backbone_options)
        if adapted.pixel_mean_std:
            self._note_own_normalisation(input)
        for layer in adapted.modules():
            if isinstance(layer, torch.nn.Conv2d):  # an adapter's 3D convolution has no such layout
                layer.to(memory_format=torch.channels_last)
        return adapted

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
            if self.settings.named_kind.has_resnet_settings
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
