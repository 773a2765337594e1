"""Temporal-relational cross-transformers (Perrett et al., 2021), without ever building a tuple.

A linear map of concatenated frames is a sum, W [f1; f2; f3] = W1 f1 + W2 f2 + W3 f3. So a clip has only a few
distinct projected vectors, its *slots*, and each tuple is a fixed 0/1 sum of them. Attention scores and
distances both follow from dot products between slots: 16 of them stand for the 56 triples of 8 frames.

A query's attention over one support clip depends on those two clips alone, up to that clip's share of its
class. So evaluation can compute it once for each pair.

Axes: B clips, E episodes, Q queries, N classes, K shots, S = N K, P tuples, M slots, W the width.
"""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fewshot.episodes.batches import Batching, EpisodeBatch
from fewshot.features import Features, apply, as_frames
from fewshot.heads.base import Head, Shots

Softmax = Literal["per_shot", "joint"]
Parts = dict[str, Tensor]

_BATCH_FLOATS = 28_000_000  # attention scores in a batch: 57 5-way 5-shot episodes of 8 frames
_TABLE_FLOATS = 300_000_000  # attention weights and dot products in the tables: 1.2 GB
_CLASS_TABLE_FLOATS = 200_000_000  # dot products within classes: 0.8 GB, enough for UCF101's test classes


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
        shapes = [branch.tuples.shape for branch in self._branches()]
        self.batching = Batching(
            clips=240,
            pairs=_BATCH_FLOATS // sum(tuples * tuples for tuples, _ in shapes),
            table=_TABLE_FLOATS // sum(tuples * (slots + 2) + slots**2 for tuples, slots in shapes),
            by_class=True,
            class_table=_CLASS_TABLE_FLOATS // sum(slots**2 for _, slots in shapes),
        )

    def encode(self, features: Features) -> Parts:
        frames = as_frames(features).to(self.position.dtype)
        if frames.shape[1:] != self.position.shape:
            count, dim = self.position.shape
            raise ValueError(f"features must be (clips, {count}, {dim}), got {tuple(frames.shape)}")
        with torch.autocast(frames.device.type, enabled=False):
            placed = (self.length * F.normalize(frames, dim=-1) if self.length else frames) + self.position
            encoded = [branch.encode(self.dropout(placed)) for branch in self._branches()]
        return {name: part for parts in encoded for name, part in parts.items()}

    def compare(self, support: Parts, support_labels: Tensor, query: Parts) -> Tensor:
        shots = Shots(support_labels, self.position.device)
        classes = apply(shots.group, support)
        known = apply(lambda part: part.flatten(0, 1)[None], classes)
        asked, shares = apply(lambda part: part[None], query), shots.weight[..., None, None]
        with torch.autocast(self.position.device.type, enabled=False):
            distances = [
                branch.distance(branch.attend(asked, known), branch.value_dots(classes, classes), shares)
                for branch in self._branches()
            ]
        return -torch.cat(distances).mean(dim=0).T

    def compare_episodes(self, episodes: EpisodeBatch) -> Tensor:
        shares = self.position.new_full((episodes.way, episodes.shot, 1, 1), 1 / episodes.shot)
        with torch.autocast(self.position.device.type, enabled=False):
            distances = [
                branch.distance(
                    episodes.query_to_support(branch.attend), episodes.within_class(branch.value_dots), shares
                )
                for branch in self._branches()
            ]
        return -torch.stack(distances).mean(dim=0).mT

    def _branches(self) -> list["_Branch"]:
        return [branch for branch in self.branches if isinstance(branch, _Branch)]


class _Branch(nn.Module):
    """The cross-transformer of one cardinality."""

    tuples: Tensor

    def __init__(self, dim: int, width: int, frames: int, size: int, softmax: Softmax) -> None:
        super().__init__()
        self.size, self.softmax = size, softmax
        self.span = frames - size + 1  # the frames that can stand at one place of a tuple
        self.part_names = [f"{name}{size}" for name in ("keys", "scale", "shift", "values", "norms")]
        self.key = nn.Linear(size * dim, width)
        self.value = nn.Linear(size * dim, width)
        self.norm = nn.LayerNorm(width)
        self.register_buffer("tuples", tuple_matrix(frames, size), persistent=False)  # (P, M)

    def encode(self, frames: Tensor) -> Parts:
        """LayerNorm of tuple p's key is scale[p] * (its sum of `keys`) + bias; `shift` is bias . keys.

        `norms` are the squared lengths of the tuples' values.
        """
        centred, values = self._slots(self.key, frames), self._slots(self.value, frames)  # (B, M, W)
        centred = centred - centred.mean(dim=-1, keepdim=True)
        scale = (self._squared_lengths(centred) / centred.shape[-1] + self.norm.eps).rsqrt()
        keys = centred * self.norm.weight
        encoded = (keys, scale, keys @ self.norm.bias, values, self._squared_lengths(values))
        return dict(zip(self.part_names, encoded, strict=True))

    def attend(self, query: Parts, support: Parts) -> Parts:
        """Each query tuple's attention within each support clip, for (E, Q, ...) and (E, S, ...) clips.

        `weights` (E, Q, S, M, P) make the tuple's prototype from that clip's slots. `cost` (E, Q, S, P) is
        v . v - 2 v . prototype, for the tuple's value v. `mass`, the log of the softmax's denominator, lets a
        joint softmax weigh the clips.
        """
        keys, scale, shift, values, _ = (support[name] for name in self.part_names)
        query_keys, query_scale, _, query_values, norms = (query[name] for name in self.part_names)
        episodes, queries, tuples = norms.shape
        per_tuple = (episodes, 1, 1, queries * tuples)  # the query tuples come last, where they vectorise
        # The support keys' bias adds the same to all scores of a query tuple, so the softmax drops it.
        dots = self._dots(keys, query_keys).mul_(query_scale.view(per_tuple)).add_(shift.unsqueeze(3))
        scores = (scale.unsqueeze(3) * self.tuples / math.sqrt(keys.shape[-1])) @ dots  # (E, S, P, Q P)
        top = scores.detach().amax(dim=2, keepdim=True)  # the softmax is taken in place: it is the bulk
        weights = self.tuples.T @ scores.sub_(top).exp_()  # (E, S, M, Q P)
        total = weights[:, :, : self.span].sum(
            dim=2, keepdim=True
        )  # each tuple has one slot of the first place
        weights = weights / total
        cross = self._dots(values, query_values).mul_(weights).sum(dim=2)
        found = {"weights": weights, "cost": torch.add(norms.view(episodes, 1, -1), cross, alpha=-2)}
        if self.softmax == "joint":
            found["mass"] = (top + total.log()).squeeze(2)
        return {name: part.unflatten(-1, (queries, tuples)).movedim(-2, 1) for name, part in found.items()}

    def value_dots(self, left: Parts, right: Parts) -> Tensor:
        """Dot products between two clips' value slots: (E, A, ...), (E, B, ...) -> (E, A, B, M, M)."""
        rows, columns = left[f"values{self.size}"], right[f"values{self.size}"]
        dots = torch.bmm(rows.flatten(1, 2), columns.flatten(1, 2).mT)
        return dots.view(*rows.shape[:3], *columns.shape[1:3]).transpose(2, 3)

    def distance(self, attention: Parts, value_dots: Tensor, shares: Tensor) -> Tensor:
        """The mean squared distance from each query's tuples to their prototypes: (E, N, Q).

        It takes `attend` of the episodes, `value_dots` within each class, and each clip's share (N, K, 1, 1)
        of its class, which is 0 for padding.
        """
        episodes, queries, _, slots, tuples = attention["weights"].shape
        way, shot = shares.shape[:2]
        # (E, Q, S, ..., P) -> (E, N, K, M or 1, Q P)
        by_class = {
            name: part.movedim(1, -2).reshape(episodes, way, shot, -1, queries * tuples)
            for name, part in attention.items()
        }
        if self.softmax == "joint":
            shares = (by_class["mass"] + shares.log()).softmax(dim=2)
        # |v - prototype|^2 = (v . v - 2 v . prototype) + prototype . prototype
        weights = (by_class["weights"] * shares).reshape(episodes * way, shot * slots, -1)
        gram = value_dots.transpose(2, 3).reshape(episodes * way, shot * slots, shot * slots)
        squares = torch.bmm(gram, weights).mul_(weights).sum(dim=1).view(episodes, way, -1)
        distances = (by_class["cost"] * shares).sum(dim=(2, 3)) + squares
        return distances.view(episodes, way, queries, tuples).mean(dim=3)

    def _dots(self, slots: Tensor, query_slots: Tensor) -> Tensor:
        """Of slots (E, S, M, W) with the tuples of queries' slots (E, Q, M, W): (E, S, M, Q P)."""
        dots = torch.bmm(slots.flatten(1, 2), query_slots.flatten(1, 2).mT)
        return F.linear(dots.view(-1, slots.shape[2]), self.tuples).view(*slots.shape[:3], -1)

    def _squared_lengths(self, slots: Tensor) -> Tensor:
        """Of each tuple's sum of slots: (B, M, W) -> (B, P)."""
        return (self.tuples @ (slots @ slots.mT) * self.tuples).sum(dim=-1)

    def _slots(self, layer: nn.Linear, frames: Tensor) -> Tensor:
        """Each frame's share of `layer`, at each place it can take in a tuple: (B, T, D) -> (B, M, W).

        A tuple takes one slot from each place. So each later place can hand its first slot on to the slots
        of the first place, and keep only the others' differences from it: one slot fewer, and the same sums.
        """
        first, *later = (
            F.linear(frames[:, place : place + self.span].contiguous(), weight, None if place else layer.bias)
            for place, weight in enumerate(layer.weight.chunk(self.size, dim=1))
        )
        first = first + sum(share[:, :1] for share in later)
        return torch.cat([first, *(share[:, 1:] - share[:, :1] for share in later)], dim=1)


def tuple_matrix(frames: int, size: int) -> Tensor:
    """(P, M): 1 where a tuple, an increasing set of `size` frames, uses a slot."""
    span = frames - size + 1  # the frames that can stand at one place of a tuple
    places = F.one_hot(torch.tensor(list(combinations(range(frames), size))) - torch.arange(size), span)
    return torch.cat([places[:, 0], places[:, 1:, 1:].flatten(1)], dim=1).float()


def position_code(frames: int, dim: int) -> Tensor:
    """(T, D): sines in the even channels and cosines in the odd (Vaswani et al., 2017)."""
    angles = torch.arange(frames)[:, None] * 10_000 ** (-torch.arange(0, dim, 2) / dim)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)[:, :dim]
