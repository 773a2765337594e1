"""Heads that match two clips frame by frame, at the cost 1 - cosine."""

from abc import abstractmethod

import torch
from torch import Tensor
from torch.nn import functional as F

from fewshot.heads.base import Head, Shots


class FrameMatching(Head):
    """The logit is minus the distance to a class's clips: both directions summed, averaged over shots."""

    @abstractmethod
    def one_way(self, cost: Tensor) -> Tensor:
        """(..., rows, columns) -> (...), the cost of finding a row for every column."""

    def encode(self, features: Tensor) -> Tensor:
        return F.normalize(features, dim=-1)

    def compare(self, support: Tensor, support_labels: Tensor, query: Tensor) -> Tensor:
        cost = 1 - torch.einsum("sud,qtd->sqtu", support, query)
        distance = self.one_way(cost) + self.one_way(cost.mT)  # (S, Q)
        return -Shots(support_labels, support.device).mean(distance).T


class BiMHM(FrameMatching):
    """Bidirectional mean Hausdorff metric (Wang et al., 2022): each frame takes its nearest."""

    def one_way(self, cost: Tensor) -> Tensor:
        return cost.amin(dim=-2).sum(dim=-1)


class OTAM(FrameMatching):
    """Ordered temporal alignment (Cao et al., 2020): a soft minimum over paths that go forward."""

    def __init__(self, smoothing: float = 0.1) -> None:
        super().__init__()
        if smoothing <= 0:
            raise ValueError(f"smoothing must be above 0, got {smoothing}")
        self.smoothing = smoothing

    def one_way(self, cost: Tensor) -> Tensor:
        # In log weights, -cost / smoothing, a soft minimum is a log-sum-exp, and a column is one step.
        start, *columns = F.pad(-cost / self.smoothing, (1, 1)).unbind(dim=-1)
        paths = start
        for index, column in enumerate(columns):
            below_top = torch.logaddexp(paths[..., 1:], paths[..., :-1])  # from the left, or diagonally
            paths = column + torch.cat([paths[..., :1], below_top], dim=-1)
            if index in (0, len(columns) - 1):  # only here may a path also run along the column
                along = column.cumsum(dim=-1)
                paths = along + (paths - along).logcumsumexp(dim=-1)
        return -self.smoothing * paths[..., -1]
