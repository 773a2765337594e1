"""Building the network that a model's settings describe."""

import inspect
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

import fewshot
import lite3d
import motionexcite
from runner.errors import UserError
from runner.models.image_backbone import PREFIX, ImageBackbone
from runner.models.plugins import load_class
from runner.models.resnet import build_resnet
from runner.params import FewShotModel, Input, Pretrain, SupervisedModel
from runner.params.network import Backbone, Network

HEADS: dict[str, Callable[..., fewshot.Head]] = {
    "hme": partial(fewshot.TRX, softmax="per_shot"),
    "trx": partial(fewshot.TRX, softmax="joint"),
    "prototypes": fewshot.Prototypes,
    "ridge": fewshot.Ridge,
    "otam": fewshot.OTAM,
    "bimhm": fewshot.BiMHM,
}


class FewShotNet(nn.Module):
    """With `start`, the backbone gets its starting weights; without, a checkpoint will fill it."""

    def __init__(self, model: FewShotModel, *, start: bool = True) -> None:
        super().__init__()
        self.backbone = build_backbone(model.network, model.input, start=start)
        self.head = build_head(model.network, self.backbone, model.input)


class Lite3DNet(nn.Module):
    """(B, T, 3, H, W), as every network here takes it -> logits."""

    def __init__(self, model: SupervisedModel, classes: int) -> None:
        super().__init__()
        self.network = lite3d.MODELS[model.architecture](classes)

    def forward(self, clips: Tensor) -> Tensor:
        return self.network(clips.transpose(1, 2))


class PretrainNet(nn.Module):
    """HME-Net's pre-training: the mean of the frames' features, and one linear layer."""

    def __init__(self, model: Pretrain, classes: int, *, start: bool = True) -> None:
        super().__init__()
        self.backbone = build_backbone(model.network, model.input, start=start)
        self.classifier = nn.Linear(_feature_size(self.backbone, model.input), classes)

    def forward(self, clips: Tensor) -> Tensor:
        return self.classifier(self.backbone(clips).mean(dim=1))


def build_backbone(network: Backbone, input: Input, *, start: bool = True) -> nn.Module:
    try:
        if ":" in network.backbone:
            return load_class(network.backbone, nn.Module)(**network.backbone_options)
        weights = network.weights if start and not starts_from_checkpoint(network) else None
        if network.backbone.startswith(PREFIX):
            return ImageBackbone(network.backbone, weights, input, **network.backbone_options)
        return build_resnet(network, weights)
    except (motionexcite.WeightsError, ValueError, TypeError) as error:
        raise UserError(f"backbone {network.backbone}: {error}") from error


def starts_from_checkpoint(network: Backbone) -> bool:
    """Whether `weights` names the pre-training stage's output, or another checkpoint folder."""
    return network.weights is not None and (network.weights == "pretrained" or Path(network.weights).is_dir())


def build_head(network: Network, backbone: nn.Module, input: Input) -> fewshot.Head:
    """A head is told `dim` and `frames` if it asks for them."""
    if ":" not in network.head and network.head not in HEADS:
        raise UserError(f"head must be one of {', '.join(HEADS)} or module:Class, got {network.head!r}")
    if getattr(backbone, "motion_frames", None) and network.head in HEADS.keys() - {"ridge"}:
        raise UserError(f"motion descriptors need the ridge head, got {network.head}; try `timm/NAME` alone")
    head = HEADS.get(network.head) or load_class(network.head, fewshot.Head)  # type: ignore[type-abstract]
    accepted = inspect.signature(head).parameters
    sizes = {"dim": _feature_size(backbone, input)} if "dim" in accepted else {}
    sizes |= {"frames": input.frames} if "frames" in accepted else {}
    try:
        return head(**sizes | network.head_options)
    except (TypeError, ValueError) as error:
        raise UserError(f"head {network.head}: {error}; its options are: {', '.join(accepted)}") from error


def _feature_size(backbone: nn.Module, input: Input) -> int:
    if isinstance(dim := getattr(backbone, "dim", None), int):
        return dim
    with torch.no_grad():
        return backbone.eval()(torch.zeros(1, input.frames, 3, input.crop, input.crop)).shape[-1]
