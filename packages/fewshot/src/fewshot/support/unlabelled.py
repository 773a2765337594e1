"""Label propagation over a pool of unlabelled clips: clips near the same part of it probably share a class.

Each pool clip is linked to its nearest others, and a clip's neighbourhood is where a random walk from it
spends its time (Zhou et al., 2004). Axes: U pool clips, S support clips, Q queries, N classes.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from fewshot.episodes.batches import EpisodeBatch
from fewshot.features import (
    AnyFeatures,
    Features,
    as_features,
    check_finite,
    count,
    map_clips,
    named,
    parts,
    take,
)
from fewshot.heads.base import Head
from fewshot.heads.ridge import Ridge
from fewshot.linalg import inverse

MOST_CLIPS = 10_000  # the walk is solved as one dense system, which then takes 400 MB
# From tuning/unlabelled.py.
NEIGHBOURS = 0.7  # links from each clip, over the root of the pool's size
HUB_DISCOUNT = 0.2  # on a pool clip's nearness to its own neighbours, since some clips are near everything
ONWARD = 0.75  # the chance that the walk takes one more step
STRENGTH = 12.0  # the logit that two clips gain if their neighbourhoods are the same
COSINE_WEIGHT = 0.5  # of two clips' cosine in their nearness, beside their match in the head's views
COSINE_ALONE = 10.0  # the same where the head has no views
_KEY = "<neighbourhood>"  # beside the descriptors, among the encoded features


class WithUnlabelled(Head):
    """The ridge `head`, helped by the features of a pool of 2 to 10,000 `unlabelled` clips.

    A query depends on the support and the pool, and still on no other query. To measure accuracy with it,
    the pool must share no source with the clips that are scored.
    """

    calibrated = True
    batching = Ridge.batching

    def __init__(self, head: Head, unlabelled: AnyFeatures) -> None:
        super().__init__()
        if not isinstance(head, Ridge):
            raise ValueError(f"unlabelled clips need the ridge head, got {type(head).__name__}")
        unlabelled = as_features(unlabelled)
        size = count(unlabelled)
        if not 2 <= size <= MOST_CLIPS:
            raise ValueError(f"a pool takes 2 to {MOST_CLIPS:,} unlabelled clips, got {size:,}")
        check_finite(unlabelled, "the unlabelled clips' features")
        self.head, self._pool = head, head.encode(unlabelled)
        rows = torch.arange(size, device=parts(self._pool)[0].device)
        self._space = head.space(self._pool, rows)  # each clip a class of its own
        self._directions, self._vectors = F.normalize(self._space(self._pool)), head.unit_vectors(self._pool)
        self._neighbours = round(NEIGHBOURS * size**0.5)
        nearness = torch.cat([self._nearness(take(self._pool, chunk)) for chunk in rows.split(512)])
        nearness.fill_diagonal_(-math.inf)
        self._hubness = HUB_DISCOUNT * nearness.topk(self._neighbours).values.mean(dim=1)
        links = self._links(nearness)
        steps = F.normalize(links + links.T, p=1)
        self._visits = inverse(torch.eye(size).to(steps) - ONWARD * steps)  # (U, U)

    def encode(self, features: Features) -> Features:
        encoded = self.head.encode(features)
        return named(encoded) | {_KEY: self.neighbourhoods(encoded)}

    def compare(self, support: dict[str, Tensor], support_labels: Tensor, query: dict[str, Tensor]) -> Tensor:
        logits = self.head.compare(_descriptors(support), support_labels, _descriptors(query))
        return logits + self.gain(query[_KEY] @ support[_KEY].T, support_labels.to(logits.device))

    def compare_episodes(self, episodes: EpisodeBatch) -> Tensor:
        if type(self.head).compare is not Ridge.compare:
            return super().compare_episodes(episodes)
        logits = self.head.compare_pairs(episodes, self._head_pairs)
        overlaps = episodes.query_to_support(_overlaps)
        return logits + self.gain(overlaps, episodes.support_labels.to(logits.device))

    def neighbourhoods(self, encoded: Features) -> Tensor:
        """Clips as the ridge head encodes them -> unit vectors (clips, U). Dot products are overlaps."""
        found = map_clips(
            lambda clips: _unit_roots(self._links(self._nearness(clips)) @ self._visits), encoded, chunk=512
        )
        assert isinstance(found, Tensor)
        return found

    def gain(self, overlaps: Tensor, labels: Tensor, counted: Tensor | None = None) -> Tensor:
        """Overlaps (..., S) with support clips of `labels` -> each class's gain in logits (..., N).

        `counted` (..., S) says which of the support clips count; by default all do.
        """
        onehot = F.one_hot(labels).to(overlaps)
        counted = torch.ones_like(overlaps) if counted is None else counted.to(overlaps)
        return STRENGTH * (overlaps * counted) @ onehot / (counted @ onehot).clamp(min=1)

    def suggest(self, support: Tensor, probabilities: Tensor, number: int) -> list[int]:
        """The `number` pool clips that are best labelled next, best first.

        It takes the support's neighbourhoods (S, U) and the pool's class probabilities (U, N). Each pick is
        the clip whose neighbourhood covers the most doubt that no example or earlier pick covers yet.
        """
        pool = self.neighbourhoods(self._pool)
        overlaps, covered = pool @ pool.T, (pool @ support.T).amax(dim=1)
        doubt = (1 - probabilities.amax(dim=1)).to(pool)
        picks: list[int] = []
        for _ in range(min(number, len(pool))):
            gains = (overlaps - covered).clamp_(min=0) @ doubt
            gains[picks] = -math.inf
            picks.append(int(gains.argmax()))
            covered = torch.maximum(covered, overlaps[picks[-1]])
        return picks

    def _nearness(self, clips: Features) -> Tensor:
        """(clips, U): the log odds of a link to each pool clip."""
        cosines = F.normalize(self._space(clips)) @ self._directions.T
        if not self.head.views:
            return COSINE_ALONE * cosines
        return COSINE_WEIGHT * cosines + self.head.matches(self.head.unit_vectors(clips), self._vectors)

    def _links(self, nearness: Tensor) -> Tensor:
        """(clips, U): the chances of a walk's next step."""
        nearest = (nearness - self._hubness).topk(self._neighbours)
        return torch.zeros_like(nearness).scatter(1, nearest.indices, nearest.values.softmax(dim=1))

    def _head_pairs(self, left: dict[str, Tensor], right: dict[str, Tensor]) -> dict[str, Tensor]:
        return self.head.pairs(_descriptors(left), _descriptors(right))


def _unit_roots(visits: Tensor) -> Tensor:
    """The roots of each row's shares, so that the dot product of two is their Bhattacharyya coefficient."""
    return F.normalize(visits.clamp(min=0), p=1).sqrt()


def _descriptors(encoded: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: part for name, part in encoded.items() if name != _KEY}


def _overlaps(left: dict[str, Tensor], right: dict[str, Tensor]) -> Tensor:
    return left[_KEY] @ right[_KEY].mT
