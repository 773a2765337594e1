"""What a head that reads the classes' names gets in training, besides the backbone's features."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

import fewshot
from fewshot.features import parts, to_device
from fewshot.names import WORDS
from runner.datasets.splits import Split
from runner.models.words import Names


@dataclass(frozen=True)
class TrainingNames:
    """The names' vectors, and every clip's descriptor `words`. That is frozen, and so computed once."""

    vectors: dict[str, Tensor]  # by label
    train: Tensor  # (training clips, frames, D)
    val: Tensor

    @classmethod
    def of(cls, names: Names, split: Split) -> Self:
        """Embeds the split's training and validation clips, or takes them from the cache."""
        train, val = (parts(names.embedder.embed(clips).features)[0] for clips in (split.train, split.val))
        return cls(names.features, train, val)

    def matrix(self, labels: list[str], device: torch.device) -> Tensor:
        """The vectors (N, D) of these classes."""
        return to_device(torch.stack([self.vectors[label] for label in labels]), device)


def with_words(features: fewshot.Features, words: Tensor) -> fewshot.Features:
    """A backbone's features with `words` beside them, as a head gets them when it is scored."""
    named = features if isinstance(features, dict) else {"frames": features}
    return named | {WORDS: to_device(words, parts(features)[0].device)}
