"""Grad-CAM (Selvaraju et al., 2017): where in each frame a ResNet finds the evidence for a class."""

from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor
from torch.nn import functional as F

import motionexcite
from fewshot import Features
from fewshot.features import apply
from runner.errors import UserError
from runner.files import atomic
from runner.models.checkpoint import Checkpoint
from runner.models.pixels import View, to_input

_ROWS = {"layer3": "conv4_x", "layer4": "conv5_x", "ifme": "IFME"}


@dataclass(frozen=True)
class Explanation:
    label: int  # the class that the clip is given
    frames: np.ndarray  # uint8 (T, H, W, 3)
    maps: dict[str, np.ndarray]  # (T, H, W) in [0, 1], by stage

    def draw(self, path: Path, title: str) -> None:
        """A strip: the frames, and a row for each stage."""
        rows, count = {"frames": None, **self.maps}, len(self.frames)
        figure = Figure(figsize=(1.2 * count + 0.4, 1.2 * len(rows) + 0.4), layout="constrained")
        figure.suptitle(title, parse_math=False, fontsize=10)
        for axes, (name, heat) in zip(figure.subplots(len(rows), 1), rows.items(), strict=True):
            axes.imshow(np.hstack(list(self.frames)))
            if heat is not None:
                axes.imshow(np.hstack(list(heat)), cmap="turbo", alpha=0.45, vmin=0, vmax=1)
            axes.set(xticks=[], yticks=[], ylabel=name)
        with atomic(path) as scratch:
            figure.savefig(scratch, dpi=100)


def explainable(checkpoint: Checkpoint) -> bool:
    return isinstance(checkpoint.few_shot().backbone, motionexcite.HMEResNet)


def grad_cam(checkpoint: Checkpoint, frames: np.ndarray, support: Features, labels: Tensor) -> Explanation:
    """Explains the winning class's lead over the others' mean, for one decoded clip. It runs on the CPU."""
    if not explainable(checkpoint):
        raise UserError(
            f"Grad-CAM needs a ResNet, as resnet50-prototypes has; {checkpoint.record.name} has none"
        )
    net, input = deepcopy(checkpoint.few_shot()).cpu().eval().requires_grad_(False), checkpoint.record.input
    outputs: list[Tensor] = []
    stages = [name for name in _ROWS if not isinstance(net.backbone.get_submodule(name), torch.nn.Identity)]
    for name in stages:
        net.backbone.get_submodule(name).register_forward_hook(lambda _, __, maps: outputs.append(maps))
    clip = torch.from_numpy(frames)
    query = net.backbone(to_input(clip[None], input).requires_grad_())
    (logits,) = net.head(apply(Tensor.cpu, support), labels, query)
    maps = {}
    for name, output, slope in zip(
        stages, outputs, torch.autograd.grad(logits.max() - logits.mean(), outputs), strict=True
    ):
        heat = (slope.mean((-2, -1), keepdim=True) * output.detach()).sum(-3).relu()
        heat = F.interpolate(heat.view(1, input.frames, *heat.shape[-2:]), input.crop, mode="bilinear")[0]
        maps[_ROWS[name]] = (heat / heat.max().clamp_min(1e-30)).numpy()
    return Explanation(int(logits.argmax()), View.centre(input).of(clip, input.crop).numpy(), maps)
