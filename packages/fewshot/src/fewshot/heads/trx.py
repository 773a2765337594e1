"""Temporal-relational cross-transformers (Perrett et al., 2021), without ever building a tuple.

A linear map of concatenated frames is a sum, W [f1; f2; f3] = W1 f1 + W2 f2 + W3 f3. So a clip has only a few
distinct projected vectors, its *slots*, and each tuple is a fixed 0/1 sum of them. Attention scores and
distances both follow from dot products between slots: 18 of them stand for the 56 triples of 8 frames.

Axes: B clips, Q queries, N classes, K shots, P tuples, M slots, E the width of keys and values.
"""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fewshot.heads.base import Head, Shots

Softmax = Literal["per_shot", "joint"]


class TRX(Head):
    """`softmax="per_shot"` attends within each support clip (HME-Net, Eq. 12-14), `"joint"` across a class's.

    It computes in its weights' type even under autocast: distances from dot products cancel badly in 16 bits.
    `length`, which is in neither paper, rescales each frame's features. It helps where training is short.
    """

    position: Tensor

    def __init__(
        self,
        dim: int,
        softmax: Softmax = "per_shot",
        *,
        frames: int = 8,
        width: int = 1152,
        cardinalities: Sequence[int] = (2, 3),
        dropout: float = 0.1,
        length: float | None = None,
    ) -> None:
        super().__init__()
        if softmax not in ("per_shot", "joint"):
            raise ValueError(f"softmax must be 'per_shot' or 'joint', got {softmax!r}")
        if not cardinalities or not all(1 <= size <= frames for size in cardinalities):
            raise ValueError(f"cardinalities must lie in 1..{frames}, the frames, got {list(cardinalities)}")
        self.register_buffer("position", 0.1 * position_code(frames, dim), persistent=False)
        self.length = length
        self.dropout = nn.Dropout(dropout)
        self.branches = nn.ModuleList(_Branch(dim, width, frames, size, softmax) for size in cardinalities)

    def encode(self, features: Tensor) -> dict[str, Tensor]:
        if features.shape[1:] != self.position.shape:
            count, dim = self.position.shape
            raise ValueError(f"features must be (clips, {count}, {dim}), got {tuple(features.shape)}")
        with torch.autocast(features.device.type, enabled=False):
            frames = features.to(self.position.dtype)
            placed = (self.length * F.normalize(frames, dim=-1) if self.length else frames) + self.position
            return {
                name: part
                for branch in self._branches()
                for name, part in zip(branch.part_names, branch.encode(self.dropout(placed)), strict=True)
            }

    def compare(self, support: dict[str, Tensor], support_labels: Tensor, query: dict[str, Tensor]) -> Tensor:
        shots = Shots(support_labels, self.position.device)
        with torch.autocast(self.position.device.type, enabled=False):
            distances = [
                branch.distance(
                    [shots.group(support[name]) for name in branch.part_names],
                    [query[name] for name in branch.part_names],
                    shots,
                )
                for branch in self._branches()
            ]
        return -torch.stack(distances).mean(dim=0)

    def _branches(self) -> list["_Branch"]:
        return [branch for branch in self.branches if isinstance(branch, _Branch)]


class _Branch(nn.Module):
    """The cross-transformer of one cardinality."""

    tuples: Tensor

    def __init__(self, dim: int, width: int, frames: int, size: int, softmax: Softmax) -> None:
        super().__init__()
        self.size, self.softmax = size, softmax
        self.part_names = [f"{name}{size}" for name in ("keys", "scale", "shift", "values")]
        self.key = nn.Linear(size * dim, width)
        self.value = nn.Linear(size * dim, width)
        self.norm = nn.LayerNorm(width)
        self.register_buffer("tuples", tuple_matrix(frames, size), persistent=False)  # (P, M)

    def encode(self, frames: Tensor) -> list[Tensor]:
        """LayerNorm of tuple p's key is scale[p] * (its sum of `keys`) + bias; `shift` is bias . keys."""
        centred = self._slots(self.key, frames)
        centred = centred - centred.mean(dim=-1, keepdim=True)  # (B, M, E)
        variance = (self.tuples @ (centred @ centred.mT) * self.tuples).sum(dim=-1) / centred.shape[-1]
        keys = centred * self.norm.weight
        return [
            keys,
            (variance + self.norm.eps).rsqrt(),
            keys @ self.norm.bias,
            self._slots(self.value, frames),
        ]

    def distance(self, support: list[Tensor], query: list[Tensor], shots: Shots) -> Tensor:
        """The mean squared distance from each query's tuples to their prototypes: (Q, N)."""
        weights = self._attend(support, query, shots).flatten(3)  # (Q, P, N, K M): a prototype, in slots
        known, asked = support[-1].flatten(1, 2), query[-1]  # (N, K M, E), (Q, M, E)
        # |v - prototype|^2 = v . v - 2 v . prototype + prototype . prototype
        own = (self.tuples @ (asked @ asked.mT) * self.tuples).sum(dim=(1, 2))
        cross = self._per_tuple(asked, known)
        among = torch.einsum("qpnx,nxy->qpny", weights, known @ known.mT)
        return (own[:, None] + (weights * (among - 2 * cross)).sum(dim=(1, 3))) / len(self.tuples)

    def _attend(self, support: list[Tensor], query: list[Tensor], shots: Shots) -> Tensor:
        """How much of each support slot goes into each query tuple's prototype: (Q, P, N, K, M)."""
        (keys, scale, shift, _), (query_keys, query_scale, _, _) = support, query
        # The support keys' bias adds the same to all scores of a query tuple, so the softmax drops it.
        dots = torch.addcmul(shift, self._per_tuple(query_keys, keys), query_scale[..., None, None, None])
        scores = dots @ self.tuples.T * (scale / math.sqrt(keys.shape[-1]))  # (Q, P, N, K, P)
        if self.softmax == "per_shot":
            return scores.softmax(dim=-1) @ self.tuples * shots.weight[..., None]
        if shots.padded:
            scores = scores.masked_fill(shots.weight[..., None] == 0, -math.inf)
        return scores.flatten(3).softmax(dim=-1).view_as(scores) @ self.tuples

    def _per_tuple(self, query_slots: Tensor, slots: Tensor) -> Tensor:
        """Dot products of the queries' tuples with `slots`: (Q, M, E), (..., E) -> (Q, P, ...)."""
        dots = F.linear(query_slots, slots.flatten(0, -2))
        return (self.tuples @ dots).unflatten(-1, slots.shape[:-1])

    def _slots(self, layer: nn.Linear, frames: Tensor) -> Tensor:
        """Each frame's share of `layer`, at each place it can take in a tuple: (B, T, D) -> (B, M, E)."""
        span = frames.shape[1] - self.size + 1
        shares = [
            F.linear(frames[:, place : place + span].contiguous(), weight, None if place else layer.bias)
            for place, weight in enumerate(layer.weight.chunk(self.size, dim=1))
        ]
        return torch.cat(shares, dim=1)


def tuple_matrix(frames: int, size: int) -> Tensor:
    """(P, M): 1 where a tuple, an increasing set of `size` frames, uses a slot."""
    span = frames - size + 1  # the frames that can stand at one place of a tuple
    slots = torch.tensor(list(combinations(range(frames), size))) + torch.arange(size) * (span - 1)
    return torch.zeros(len(slots), size * span).scatter_(1, slots, 1.0)


def position_code(frames: int, dim: int) -> Tensor:
    """(T, D): sines in the even channels and cosines in the odd (Vaswani et al., 2017)."""
    angles = torch.arange(frames)[:, None] * 10_000 ** (-torch.arange(0, dim, 2) / dim)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)[:, :dim]
