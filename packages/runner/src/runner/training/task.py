"""What the training loop needs to know of a task."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils.data import Dataset

import motionexcite
from runner.machine import Machine
from runner.models.pixels import View
from runner.params import Input


class Sample(NamedTuple):
    """An episode, or a batch."""

    clips: Tensor  # uint8 (B, T, H, W, 3), or what frozen stages made of them
    views: list[View]
    labels: Tensor


@dataclass(frozen=True)
class Timetable:
    steps: int
    parts: int  # samples a step; their losses are averaged, and processes share them
    validate_every: int  # steps
    unit: str  # what users count in: "episode" or "epoch"
    units_per_step: float

    def position(self, step: int) -> int:
        return round(step * self.units_per_step)


class Task(nn.Module, ABC):
    """A module, so that DistributedDataParallel can wrap it: `forward` turns a sample into its loss."""

    net: nn.Module
    samples: Dataset[Sample]  # samples[step, part] depends on the seed and these two alone
    timetable: Timetable

    @abstractmethod
    def forward(self, sample: Sample) -> Tensor: ...

    @abstractmethod
    def validate(self) -> float:
        """The accuracy in percent, on all processes alike."""

    @abstractmethod
    def name_sample(self, step: int, part: int) -> str:
        """How an error points to a sample."""

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": [p for p in self.net.parameters() if p.requires_grad]}]


def fit_to_machine(backbone: nn.Module, clips: int, input: Input, machine: Machine) -> None:
    """Switches on checkpointing if `clips` would otherwise take half the memory, and compiles if told to."""
    if not isinstance(backbone, motionexcite.HMEResNet):
        return
    pixels = clips * input.frames * input.crop**2
    needed = (
        pixels * machine.dtype.itemsize * 430 * backbone.dim // 2048
    )  # ResNet-50 keeps 430 values a pixel
    wanted = machine.settings.checkpointing
    backbone.checkpointing = needed > machine.memory / 2 if wanted is None else wanted
    if machine.settings.compile:
        torch._dynamo.config.recompile_limit = 64  # the blocks share one `forward`, in many shapes
        for stage in (backbone.layer1, backbone.layer2, backbone.layer3, backbone.layer4):
            for block in stage:
                block.compile(dynamic=False)
