"""Grad-CAM (Selvaraju et al., 2017): where in each frame a ResNet finds the evidence for a score."""

from collections.abc import Callable
from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from motionexcite.backbones.base import Backbone

_STAGES = {"layer3": "conv4_x", "layer4": "conv5_x", "ifme": "IFME"}  # by their names in the paper


def grad_cam_stages(backbone: Backbone) -> dict[str, nn.Module]:
    """The stages that `grad_cam` can draw, by name: an `HMEResNet`'s last ones. Other backbones have none."""
    from motionexcite.modules.hme_resnet import HMEResNet

    if not isinstance(resnet := getattr(backbone, "network", None), HMEResNet):
        return {}
    stages = {title: resnet.get_submodule(name) for name, title in _STAGES.items()}
    return {title: stage for title, stage in stages.items() if not isinstance(stage, nn.Identity)}


def grad_cam(backbone: Backbone, clip: Tensor, score: Callable[[Tensor], Tensor]) -> dict[str, Tensor]:
    """Heat maps in [0, 1], (T, side, side), for each of `grad_cam_stages`. It runs on the CPU.

    Args:
        backbone: a `NetworkBackbone` of an `HMEResNet`. It is left as it was.
        clip: one clip's uint8 frames, (T, size, size, 3).
        score: maps the clip's features, (1, T, D), to the number that is to be explained.
    """
    backbone = deepcopy(backbone).cpu().eval().requires_grad_(False)
    if not (stages := grad_cam_stages(backbone)):
        raise ValueError(f"Grad-CAM needs an HMEResNet, got {type(backbone).__name__}")
    outputs: list[Tensor] = []
    for stage in stages.values():
        stage.register_forward_hook(lambda _, __, maps: outputs.append(maps.requires_grad_()))
    with torch.enable_grad():
        gradients = torch.autograd.grad(score(backbone(clip[None])["frames"]), outputs)
    heat_maps = {}
    for title, maps, gradient in zip(stages, outputs, gradients, strict=True):
        heat = (gradient.mean((-2, -1), keepdim=True) * maps.detach()).sum(-3).relu()
        heat = heat.view(1, len(clip), *heat.shape[-2:])
        heat = F.interpolate(heat, backbone.inputs[0].side, mode="bilinear")[0]
        heat_maps[title] = heat / heat.max().clamp_min(1e-30)
    return heat_maps
