"""From a network's settings to HME-Net's backbone."""

import torch

import motionexcite
from motionexcite.modules.narrow import narrow_resnet
from runner.params.network import Backbone


def build_resnet(network: Backbone, weights: str | None) -> motionexcite.HMEResNet:
    """The ResNet and motion modules of `network`, with `weights` in the ResNet, or random ones for None.

    Raises `ValueError`, `TypeError` or `motionexcite.WeightsError` for settings that describe no network.
    """
    if network.width and weights:
        raise ValueError(f"width {network.width} doesn't fit the weights {weights}; set `weights: null`")
    resnet = motionexcite.load_resnet(network.backbone, weights)
    backbone = motionexcite.HMEResNet(
        narrow_resnet(resnet, network.width) if network.width else resnet,
        network.reduction,
        me=network.me,
        ifme=network.ifme,
        paper=network.excitation == "paper",
        spatial=network.spatial,
        **network.backbone_options,
    )
    return backbone.to(memory_format=torch.channels_last)


def motion_modules(backbone: torch.nn.Module) -> list[torch.nn.Module]:
    """The modules that `build_resnet` added to a backbone; none for a backbone of another kind."""
    return list(backbone.motion_modules().values()) if isinstance(backbone, motionexcite.HMEResNet) else []
