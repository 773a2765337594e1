"""Settings of a training run."""

from typing import Literal, Self

from pydantic import Field, model_validator

from runner.params.section import Count, Fraction, Section, Seed, Way


class Training(Section):
    seed: Seed = 0
    optimizer: Literal["sgd", "adam", "adamw"] = "sgd"
    lr: float = Field(default=0.001, gt=0)
    momentum: Fraction = 0
    weight_decay: float = Field(default=0, ge=0)
    schedule: Literal["constant", "cosine"] = "constant"
    label_smoothing: Fraction = 0
    flip: bool = True


class EpisodicTraining(Training):
    episodes: Seed = 100_000
    episodes_per_step: Count = 16
    way: Way = 5
    shot: Count = 5
    queries: Count = 5
    backbone_lr: float | None = Field(default=None, gt=0)
    freeze: Literal["stem", "layer1", "layer2", "layer3"] | None = None
    freeze_batchnorm: bool = False
    cached_views: Count | None = None
    validate_every: Count = 5000
    validation_episodes: Count = 1000

    @model_validator(mode="after")
    def _has_something_to_cache(self) -> Self:
        if self.cached_views and not self.freeze:
            raise ValueError("cached_views caches the output of frozen stages, so it needs freeze")
        return self


class SupervisedTraining(Training):
    optimizer: Literal["sgd", "adam", "adamw"] = "adam"
    epochs: Count = 80
    batch_size: int = Field(default=32, ge=2)


class Lite3DTraining(SupervisedTraining):
    augment: bool = False
