"""Settings of a training run."""

from typing import Literal

from pydantic import Field

from runner.params.section import Count, Episodes, Fraction, Section, Seed, Way

PAPER_EPISODES_PER_STEP = 16


class Training(Section):
    """What every kind of training has."""

    seed: Seed = 0
    optimizer: Literal["sgd", "adam", "adamw"] = "sgd"
    lr: float = Field(default=0.001, gt=0)
    momentum: Fraction = 0
    weight_decay: float = Field(default=0, ge=0)
    schedule: Literal["constant", "cosine"] = "constant"
    label_smoothing: Fraction = 0
    flip: bool = True


class EpisodicTraining(Training):
    """The defaults are the HME-Net paper's."""

    episodes: Episodes = 100_000
    episodes_per_step: Count = PAPER_EPISODES_PER_STEP
    scale_lr: bool = True
    way: Way = 5
    shot: Count = 5
    queries: Count = 5
    backbone_lr: float | None = Field(default=None, gt=0)
    freeze: Literal["stem", "layer1", "layer2", "layer3"] | None = None
    freeze_batchnorm: bool = False
    separate_batchnorm: bool = False
    cached_views: Count | None = None
    validate_every: Count = 5000
    validation_episodes: Episodes = Field(default=1000, ge=1)

    @property
    def rate_factor(self) -> float:
        """What `lr` is multiplied by. SGD's is meant for steps of 16 episodes; smaller steps get their share.

        Each episode then moves the weights as far as in the paper: linear scaling (Goyal et al., 2017).
        """
        scaled = self.scale_lr and self.optimizer == "sgd"
        return min(1, self.episodes_per_step / PAPER_EPISODES_PER_STEP) if scaled else 1


class SupervisedTraining(Training):
    """Classification in shuffled batches. The defaults are the Lite-3DCNN paper's."""

    optimizer: Literal["sgd", "adam", "adamw"] = "adam"
    epochs: Count = 80
    batch_size: int = Field(default=32, ge=2)


class Lite3DTraining(SupervisedTraining):
    augment: bool = False
