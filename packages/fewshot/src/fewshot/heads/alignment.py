"""Heads that match two clips frame by frame, at the cost 1 - cosine."""

import math
from abc import abstractmethod

import torch
from torch import Tensor
from torch.nn import functional as F

from fewshot.episodes.batches import Batching, EpisodeBatch
from fewshot.features import Features, as_frames
from fewshot.heads.base import Head, Shots


class FrameMatching(Head):
    """The logit is minus the distance to a class's clips: both directions summed, averaged over shots."""

    @abstractmethod
    def distance(self, cost: Tensor) -> Tensor:
        """The costs between two clips' frames, (T, U, pairs) -> (pairs,). Pairs come last, to vectorise."""

    def encode(self, features: Features) -> Tensor:
        return F.normalize(as_frames(features), dim=-1)

    def compare(self, support: Tensor, support_labels: Tensor, query: Tensor) -> Tensor:
        distances = self._distances(query[None], support[None])[0]
        return -Shots(support_labels, support.device).mean(distances.T).T

    def compare_episodes(self, episodes: EpisodeBatch) -> Tensor:
        return -episodes.query_to_support(self._distances).unflatten(2, (episodes.way, -1)).mean(dim=3)

    def _distances(self, query: Tensor, support: Tensor) -> Tensor:
        """(E, Q, T, D) and (E, S, U, D) -> (E, Q, S)."""
        cosines = query.flatten(1, 2) @ support.flatten(1, 2).mT
        cosines = cosines.view(*query.shape[:3], *support.shape[1:3]).permute(2, 4, 0, 1, 3)
        return self.distance(1 - cosines.flatten(2)).view(cosines.shape[2:])


class BiMHM(FrameMatching):
    """Bidirectional mean Hausdorff metric (Wang et al., 2022): each frame takes its nearest."""

    batching = Batching(clips=240, table=2**26)

    def distance(self, cost: Tensor) -> Tensor:
        return cost.amin(dim=0).sum(dim=0) + cost.amin(dim=1).sum(dim=0)


class OTAM(FrameMatching):
    """Ordered temporal alignment (Cao et al., 2020): a soft minimum over paths that go forward."""

    batching = Batching(clips=720, pairs=2**14, table=2**26)

    def __init__(self, smoothing: float = 0.1) -> None:
        super().__init__()
        if smoothing <= 0:
            raise ValueError(f"smoothing must be above 0, got {smoothing}")
        self.smoothing = smoothing

    def distance(self, cost: Tensor) -> Tensor:
        if cost.shape[0] == cost.shape[1]:  # both directions then take one pass
            return self._align(torch.stack([cost, cost.transpose(0, 1)], dim=2)).sum(dim=0)
        return self._align(cost) + self._align(cost.transpose(0, 1))

    def _align(self, cost: Tensor) -> Tensor:
        """(rows, columns, ...) -> (...): the cost of finding a row for each column, never moving back."""
        # In log weights, -cost / smoothing, a soft minimum is a log-sum-exp, and a column is one step.
        first, *columns = (cost / -self.smoothing).unbind(dim=1)
        # A path starts in any row, at no cost. In the first column it may also run downwards.
        entering = torch.cat([first[:1], first[1:] + math.log(2)])
        along = first.cumsum(dim=0)
        paths = along + (entering - along).logcumsumexp(dim=0)
        for column in columns:
            paths = column + _step(paths)
        return -self.smoothing * _step(paths).logsumexp(dim=0)  # and it ends in any row


def _step(paths: Tensor) -> Tensor:
    """The log weight of reaching each row of the next column: from the left, or diagonally."""
    return torch.cat([paths[:1], torch.logaddexp(paths[1:], paths[:-1])])
