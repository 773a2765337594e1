"""Prototypical networks (Snell et al., 2017) on the mean of a clip's frames."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from fewshot.batches import EpisodeBatch
from fewshot.features import Features, as_frames, parts
from fewshot.heads.base import Head, Shots


def pool_frames(features: Tensor) -> Tensor:
    """(B, T, D) -> (B, D): the mean of unit-length frames, made unit length."""
    return F.normalize(F.normalize(features, dim=-1).mean(dim=1), dim=-1)


class Prototypes(Head):
    """The logit is minus the squared distance, or the cosine, to the mean of a class's clips.

    `normalize` gives unit length to each frame and to their mean, which suits frozen features. `scale`
    multiplies the logits: it changes no label, but decides how well a backbone trains under this head.
    Named descriptors are pooled one by one, and joined.
    """

    def __init__(
        self, distance: Literal["euclidean", "cosine"] = "euclidean", normalize: bool = True, scale: float = 1
    ) -> None:
        super().__init__()
        if distance not in ("euclidean", "cosine"):
            raise ValueError(f"distance must be 'euclidean' or 'cosine', got {distance!r}")
        if scale <= 0:
            raise ValueError(f"scale must be above 0, got {scale}")
        self.distance, self.normalize, self.scale = distance, normalize, scale

    def encode(self, features: Features) -> Tensor:
        frames = map(as_frames, parts(features))
        return torch.cat(
            [pool_frames(part) if self.normalize else part.mean(dim=1) for part in frames], dim=1
        )

    def compare(self, support: Tensor, support_labels: Tensor, query: Tensor) -> Tensor:
        return self._logits(query, Shots(support_labels, support.device).mean(support))

    def compare_episodes(self, episodes: EpisodeBatch) -> Tensor:
        return self._logits(episodes.query, episodes.support.unflatten(1, (episodes.way, -1)).mean(dim=2))

    def _logits(self, query: Tensor, prototypes: Tensor) -> Tensor:
        """(..., Q, D) and (..., N, D) -> (..., Q, N)."""
        if self.distance == "cosine":
            return self.scale * F.normalize(query, dim=-1) @ F.normalize(prototypes, dim=-1).mT
        return -self.scale * (query.unsqueeze(-2) - prototypes.unsqueeze(-3)).square_().sum(dim=-1)
