"""What the training loop needs to know of a task."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

from torch import Tensor, nn
from torch.utils.data import Dataset

from fewshot import Episode
from runner.models.pixels import Placement

CROSS_ENTROPY = "cross_entropy"  # the name of the loss term that every task has


class Sample(NamedTuple):
    """An episode, or a batch."""

    clips: Tensor  # uint8 (B, T, H, W, 3), or what frozen stages made of them
    views: list[Placement]
    labels: Tensor
    episode: Episode | None = None  # which clips and classes they are, if they make an episode


@dataclass(frozen=True)
class Timetable:
    """How long a run is, and when it validates."""

    steps: int
    parts: int  # samples a step; their losses are averaged, and processes share them
    validate_every: int  # steps
    unit: str  # what users count in: "episode" or "epoch"
    units_per_step: float
    early_check: int | None = None  # one more step after which to validate

    def validates_after(self, step: int) -> bool:
        """Steps count from 1 here. The last one is always validated."""
        return step % self.validate_every == 0 or step in (self.early_check, self.steps)

    def position(self, step: int) -> int:
        """The episodes or epochs that `step` steps make."""
        return round(step * self.units_per_step)


class Task(nn.Module, ABC):
    """A module, so that DistributedDataParallel can wrap it: `forward` turns a sample into its loss."""

    net: nn.Module
    samples: Dataset[Sample]  # samples[step, part] depends on the seed and these two alone
    timetable: Timetable
    validation_size: int  # how many answers a validation's accuracy rests on

    @abstractmethod
    def forward(self, sample: Sample) -> dict[str, Tensor]:
        """The terms of the sample's loss by name, each a scalar. Training minimises their sum."""

    @abstractmethod
    def validate(self) -> float:
        """The accuracy in percent, on all processes alike."""

    @abstractmethod
    def name_sample(self, step: int, part: int) -> str:
        """How an error points to a sample."""

    def parameter_groups(self) -> list[dict[str, Any]]:
        """The weights that learn, in the optimiser's form. A group without an `lr` gets the settings'."""
        return [{"params": [p for p in self.net.parameters() if p.requires_grad]}]
