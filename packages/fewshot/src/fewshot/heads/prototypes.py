"""Prototypical networks (Snell et al., 2017) on the mean of a clip's frames."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from fewshot.episodes.batches import EpisodeBatch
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
        prototypes = Shots(support_labels, support.device).mean(support)  # (N, D)
        if self.distance == "cosine":
            return self.scale * _cosines(query, prototypes)
        return -self.scale * (query[:, None] - prototypes).square().sum(dim=-1)

    def compare_episodes(self, episodes: EpisodeBatch) -> Tensor:
        prototypes = episodes.support.unflatten(1, (episodes.way, -1)).mean(dim=2)  # (E, N, D)
        if self.distance == "cosine":
            return self.scale * _cosines(episodes.query, prototypes)
        # By dot products, taken about one of the prototypes so that they don't cancel.
        query, prototypes = episodes.query - prototypes[:, :1], prototypes - prototypes[:, :1]
        lengths = query.norm(dim=2, keepdim=True).square() + prototypes.norm(dim=2).square()[:, None]
        return torch.baddbmm(lengths, query, prototypes.mT, beta=-self.scale, alpha=2 * self.scale)


def _cosines(query: Tensor, prototypes: Tensor) -> Tensor:
    return F.normalize(query, dim=-1) @ F.normalize(prototypes, dim=-1).mT
