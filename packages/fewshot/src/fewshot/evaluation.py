"""Score a head over many episodes, encoding each clip once."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from fewshot.batches import EpisodeBatch
from fewshot.episodes import Episode, EpisodeSampler, Labels
from fewshot.features import Features, count, map_clips, parts
from fewshot.heads.base import Head, inference


@dataclass(frozen=True)
class Evaluation:
    """Every episode and its outcome. Axes: E episodes, N classes an episode. Accuracies are in percent."""

    classes: list
    support: np.ndarray  # (E, N, shot) clip indices
    query: np.ndarray  # (E, N, queries) clip indices
    truth: np.ndarray  # (E, N, queries) positions in `classes`
    predicted: np.ndarray  # (E, N, queries) positions in `classes`

    @property
    def episode_accuracy(self) -> np.ndarray:
        return 100 * (self.truth == self.predicted).mean(axis=(1, 2))

    @property
    def accuracy(self) -> float:
        return float(self.episode_accuracy.mean())

    @property
    def ci95(self) -> float:
        """Half the width of the 95% interval over episodes."""
        return float(1.96 * self.episode_accuracy.std() / math.sqrt(len(self.truth)))

    @property
    def confusion(self) -> np.ndarray:
        """How many queries of the row's class were given the column's."""
        counts = np.zeros((len(self.classes),) * 2, dtype=np.int64)
        np.add.at(counts, (self.truth, self.predicted), 1)
        return counts

    @property
    def per_class(self) -> dict:
        """The accuracy of each class that some episode drew."""
        rows = enumerate(zip(self.classes, self.confusion, strict=True))
        return {name: float(100 * row[n] / row.sum()) for n, (name, row) in rows if row.any()}


class Evaluator:
    """Encodes the clips once, then runs episodes of any way, shot or protocol on them."""

    def __init__(self, head: Head, features: Features) -> None:
        if not all(part.isfinite().all() for part in parts(features)):
            raise ValueError("features must be finite, got NaN or infinity")
        self._head = head
        with inference(head):
            self._encoded = map_clips(head.encode, features)

    def run(
        self, sampler: EpisodeSampler, episodes: int, on_episode: Callable[[], object] = lambda: None
    ) -> Evaluation:
        if episodes < 1:
            raise ValueError(f"episodes must be at least 1, got {episodes}")
        if sampler.num_clips != count(self._encoded):
            raise ValueError(f"got {sampler.num_clips} labels for {count(self._encoded)} clips' features")
        drawn = sampler.draw(episodes)
        classes, support, query = drawn.classes, drawn.support, drawn.query
        rows = self.logits(drawn).argmax(dim=2).cpu().numpy()
        for _ in range(episodes):
            on_episode()
        return Evaluation(
            classes=sampler.classes,
            support=support,
            query=query,
            truth=np.broadcast_to(classes[..., None], query.shape),
            predicted=np.take_along_axis(classes, rows, axis=1).reshape(query.shape),
        )

    def logits(self, episodes: Episode) -> torch.Tensor:
        """The logits (E, N * queries, N) of stacked episodes."""
        device = parts(self._encoded)[0].device
        support = torch.from_numpy(episodes.support).to(device)
        query = torch.from_numpy(episodes.query).flatten(1).to(device)
        with inference(self._head):
            batches = zip(support.split(16), query.split(16), strict=True)
            return torch.cat([self._head.compare_episodes(EpisodeBatch(self._encoded, *b)) for b in batches])


def evaluate(
    head: Head,
    features: Features,
    labels: Labels,
    way: int = 5,
    shot: int = 5,
    episodes: int = 10_000,
    seed: int = 0,
    groups: Labels | None = None,
    *,
    queries: int = 1,
) -> Evaluation:
    """Score `head` on episodes of the given clips. With `groups`, they are source-disjoint."""
    sampler = EpisodeSampler(labels, way=way, shot=shot, queries=queries, seed=seed, groups=groups)
    return Evaluator(head, features).run(sampler, episodes)
