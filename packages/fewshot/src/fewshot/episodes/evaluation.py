"""Score a head over many episodes, encoding each clip once."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from fewshot.episodes.batches import Batching, score_in_batches
from fewshot.episodes.encoded import EncodedClips
from fewshot.episodes.leaks import check_head
from fewshot.episodes.sampler import Episode, EpisodeSampler, Labels
from fewshot.features import AnyFeatures, as_features, parts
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
    """Encodes the clips once, then scores episodes of any way, shot or protocol on them, in batches.

    `features` are (clips, frames, D) or (clips, D), as a tensor or a NumPy array, or a dict of those.
    Encoded clips beyond `memory` bytes, by default 1 GB on a CPU and no limit on an accelerator, wait in
    temporary files in `folder`, by default the system's.

    A head whose result for one clip depends on other clips raises `LeakError`.
    """

    def __init__(
        self, head: Head, features: AnyFeatures, *, memory: float | None = None, folder: Path | None = None
    ) -> None:
        features = as_features(features)
        sizes = sorted({len(part) for part in parts(features)})
        if len(sizes) != 1 or not sizes[0]:
            raise ValueError(f"features must all have the same number of clips, at least 1; got {sizes}")
        if memory is None:
            memory = 1e9 if parts(features)[0].is_cpu else math.inf
        self._head = head
        check_head(head, features)
        with inference(head):
            self._clips = EncodedClips(head.encode, features, memory, folder)

    def run(
        self, sampler: EpisodeSampler, episodes: int, on_progress: Callable[[float], object] = lambda _: None
    ) -> Evaluation:
        """Scores the sampler's first `episodes`. `on_progress` is told how many each batch held."""
        if sampler.num_clips != self._clips.count:
            raise ValueError(f"got {sampler.num_clips} labels for {self._clips.count} clips' features")
        drawn = sampler.draw(episodes)
        rows = self.logits(drawn, on_progress).argmax(dim=2).cpu().numpy()
        return Evaluation(
            classes=sampler.classes,
            support=drawn.support,
            query=drawn.query,
            truth=np.broadcast_to(drawn.classes[..., None], drawn.query.shape),
            predicted=np.take_along_axis(drawn.classes, rows, axis=1).reshape(drawn.query.shape),
        )

    def logits(self, episodes: Episode, on_progress: Callable[[float], object] = lambda _: None) -> Tensor:
        """The logits (E, N * queries, N) of the episodes that `EpisodeSampler.draw` gave.

        The head gets the queries shuffled. Here they are back in class order, as in `episodes.query`.
        """
        classes, support, query, order = (
            torch.from_numpy(np.ascontiguousarray(index)).to(self._clips.device)
            for index in (episodes.classes, episodes.support, episodes.shuffled_query, episodes.order)
        )
        head, indices = self._head, (classes, support, query)
        # A subclass with a `compare` of its own may have inherited a `batching` that isn't true of it.
        batching = Batching() if type(head).compare_episodes is Head.compare_episodes else head.batching
        with inference(head):
            shuffled = score_in_batches(head.compare_episodes, batching, self._clips, indices, on_progress)
        return shuffled.take_along_dim(order.argsort(dim=1)[..., None], dim=1)


def evaluate(
    head: Head,
    features: AnyFeatures,
    labels: Labels,
    way: int = 5,
    shot: int = 5,
    episodes: int = 10_000,
    seed: int = 0,
    groups: Labels | None = None,
    *,
    queries: int = 1,
) -> Evaluation:
    """Score `head` on episodes of the given clips. See `Evaluator` and `EpisodeSampler` for the arguments."""
    sampler = EpisodeSampler(labels, way=way, shot=shot, queries=queries, seed=seed, groups=groups)
    return Evaluator(head, features).run(sampler, episodes)
