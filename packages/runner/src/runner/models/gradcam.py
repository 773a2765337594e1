"""A picture of where in each frame a ResNet finds the evidence for a class, by Grad-CAM."""

from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

import motionexcite
from fewshot import Features
from fewshot.features import apply
from runner.errors import UserError
from runner.files import atomic
from runner.models.checkpoint import Checkpoint
from runner.params import FewShotModel


@dataclass(frozen=True)
class Explanation:
    """A clip's Grad-CAM heat maps, with the frames that they belong to."""

    label: int  # the class that the clip is given
    frames: np.ndarray  # uint8 (T, H, W, 3)
    maps: dict[str, np.ndarray]  # (T, H, W) in [0, 1], by stage

    def draw(self, path: Path, title: str) -> None:
        """A strip: the frames, and a row for each stage."""
        from matplotlib.figure import Figure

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
    """Whether `grad_cam` can explain this model: a few-shot one on a ResNet."""
    model = checkpoint.record.model
    return isinstance(model, FewShotModel) and model.network.kind.has_resnet_settings


def grad_cam(checkpoint: Checkpoint, frames: np.ndarray, support: Features, labels: Tensor) -> Explanation:
    """Explains the winning class's lead over the others' mean, on the CPU.

    `frames` is what `read_input` gives for the clip; `support` and `labels` are the examples' features and
    their classes' numbers.
    """
    if not explainable(checkpoint):
        raise UserError(
            f"Grad-CAM needs a ResNet, as resnet50-prototypes has; {checkpoint.record.name} has none"
        )
    head, input = deepcopy(checkpoint.head).cpu().eval(), checkpoint.record.input
    winners = []

    def lead(query: Tensor) -> Tensor:
        (logits,) = head(apply(Tensor.cpu, support), labels, query)
        winners.append(int(logits.argmax()))
        return logits.max() - logits.mean()

    clip = torch.from_numpy(frames)
    maps = motionexcite.grad_cam(checkpoint.backbone(), clip, lead)
    shown = motionexcite.Crop.centre(input.size, input.crop)(clip).numpy()
    return Explanation(winners[0], shown, {stage: heat.numpy() for stage, heat in maps.items()})
