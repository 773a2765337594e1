"""From a model's settings to its backbone."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

import motionexcite
from runner.errors import UserError
from runner.models.plugins import describe_failure, load_class
from runner.params import FewShotModel, Input, Pretrain
from runner.params.network import Backbone
from runner.params.schema import trains
from runner.progress import say

JOIN = "join"
# The prior weights of the descriptors that a timm model gives with `motion_frames`.
MOTION_WEIGHTS = {"scene": 0.8, "parts": 1.0, "flow": 5.5, "direction": 2.0}


def build_backbone(model: FewShotModel | Pretrain, *, start: bool = True) -> nn.Module:
    """The module that holds the backbone's weights: a `motionexcite.Backbone`, or a plain network.

    With `start` it gets its starting weights; without, a checkpoint will fill it.
    """
    network = model.network
    if ":" in network.backbone:
        plugin = load_class(network.backbone, nn.Module)
        try:
            built = plugin(**network.backbone_options)
        except Exception as error:
            raise UserError(f"backbone {network.backbone}: {describe_failure(error)}") from error
        wanted = [replace(one, crop=one.side) for one in as_backbone(built, model.input).inputs]
        if trains(model) and wanted != [frames_of(model.input)]:
            raise UserError(f"backbone {network.backbone} wants {wanted}, but training gives it `input`")
        return built
    weights = network.weights if start and not starts_from_checkpoint(network) else None
    try:
        if network.is_resnet:
            from runner.models.resnet import build_resnet

            return build_resnet(network, weights)
        return motionexcite.load_backbone(network.backbone, **_settings(model, weights))
    except motionexcite.WeightsError as error:
        raise UserError(str(error)) from error
    except (ValueError, TypeError) as error:
        raise UserError(f"backbone {network.backbone}: {error}") from error


def as_backbone(network: nn.Module, input: Input) -> "motionexcite.Backbone":
    """`network` behind the interface that takes uint8 frames. A plain network sees what `input` says."""
    if isinstance(network, motionexcite.Backbone):
        return network
    return motionexcite.NetworkBackbone(network, frames_of(input), input.mean, input.std)


def frames_of(input: Input) -> "motionexcite.Frames":
    """The frames that `input` asks for."""
    return motionexcite.Frames(input.frames, input.size, input.sampling, input.fit, input.crop)


def starts_from_checkpoint(network: Backbone) -> bool:
    """Whether `weights` names the pre-training stage's output, or another checkpoint folder."""
    if network.weights is None or network.backbone.startswith("hf/"):
        return False
    return network.weights == "pretrained" or Path(network.weights).is_dir()


def published_weights(network: Backbone) -> list[str | None]:
    """Where each part of a backbone takes its starting weights from. None stands for random ones."""
    if network.backbone != JOIN:
        return [] if network.backbone == "flow" else [network.weights]
    parts = network.backbone_options.get("parts", [])
    return [part.get("weights", part["name"]) for part in parts if part["name"] != "flow"]


def weights_origin(network: Backbone) -> str | None:
    """What a record says of the starting weights: the parts' `published_weights`, or None for none."""
    return " and ".join(dict.fromkeys(filter(None, published_weights(network)))) or None


def feature_shapes(network: nn.Module, input: Input, name: str) -> dict[str, tuple[int, ...]]:
    """The shape of each feature of one clip, found by a trial on blank frames. `name` is for messages."""
    backbone = as_backbone(network, input).eval()
    blank = [torch.zeros(2, one.count, one.size, one.size, 3, dtype=torch.uint8) for one in backbone.inputs]
    try:
        with torch.no_grad():
            features = backbone(*blank)
    except Exception as error:
        shape = (2, input.frames, 3, input.crop, input.crop)
        raise UserError(
            f"backbone {name} fails on clips of shape {shape}: {describe_failure(error)}"
        ) from error
    for part in features.values():
        if not isinstance(part, torch.Tensor) or part.ndim < 2 or len(part) != 2:
            got = tuple(part.shape) if isinstance(part, torch.Tensor) else f"a {type(part).__name__}"
            raise UserError(f"backbone {name} must give a tensor (B, T, D), but for 2 clips it gave {got}")
    return {name: tuple(part.shape[1:]) for name, part in features.items()}


def descriptor_scales(model: FewShotModel | Pretrain) -> dict[str, float]:
    """A user's own head gets the descriptors of `motion_frames` with their prior weights multiplied in."""
    if model.network.backbone_options.get("motion_frames") and ":" in getattr(model.network, "head", ""):
        return {name: math.sqrt(weight) for name, weight in MOTION_WEIGHTS.items()}
    return {}


def _settings(model: FewShotModel | Pretrain, weights: str | None) -> dict[str, Any]:
    """The arguments of `motionexcite.load_backbone`."""
    name, options = model.network.backbone, model.network.backbone_options
    if name in motionexcite.PRESETS:
        raise ValueError("what it stands for may change, so list its parts in a join: see docs/models.md")
    if name == JOIN:
        if model.input != Input() or model.network.weights:
            raise ValueError("each part has its own frames and weights; set `input` and `weights` there")
        if trains(model):
            raise ValueError("a join can't be trained; set `episodes: 0`")
        return options
    settings = model.input.model_dump(exclude={"mean", "std"})
    if taken := options.keys() & {*settings, "weights"}:
        raise ValueError(f"{min(taken)} is set under `input` or `network`, not among backbone_options")
    if name.startswith("timm/"):
        settings["weights"] = weights
    elif name != "flow" or model.network.weights:  # transformers needs its configuration, even to be filled
        settings["weights"] = model.network.weights
    if (model.input.mean, model.input.std) != (Input().mean, Input().std):
        say(f"The backbone {name} has its own normalisation, so the `mean` and `std` of `input` are unused")
    return settings | options | ({"scales": scales} if (scales := descriptor_scales(model)) else {})
