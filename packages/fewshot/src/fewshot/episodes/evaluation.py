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
from fewshot.features import AnyFeatures, as_features, check_finite, parts
from fewshot.heads.base import Head, inference
from fewshot.names import FittedNames, NameVectors, name_matrix, on_calibrated_scale, split_words

_WORDS_AT_ONCE = 4096  # clips' vectors in a batch of episodes: 12 MB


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

    Args:
        head: Any head. One whose result for a clip depends on other clips raises `LeakError`.
        features: (clips, frames, D) or (clips, D), as a tensor or a NumPy array, or a dict of those.
        names: A vector for each class's name, by label. `features` must then have the descriptor `words`.
        memory: Encoded clips beyond so many bytes wait in temporary files. By default, that is 1 GB on a
            CPU, and there is no limit on an accelerator.
        folder: The place of those files, by default the system's.
    """

    def __init__(
        self,
        head: Head,
        features: AnyFeatures,
        *,
        names: NameVectors | None = None,
        memory: float | None = None,
        folder: Path | None = None,
    ) -> None:
        features = as_features(features)
        sizes = sorted({len(part) for part in parts(features)})
        if len(sizes) != 1 or not sizes[0]:
            raise ValueError(f"features must all have the same number of clips, at least 1; got {sizes}")
        if memory is None:
            memory = 1e9 if parts(features)[0].is_cpu else math.inf
        self._head, self._names, read_names = head, names, None
        if names is not None:
            visual, self._words = split_words(features)
            check_finite(self._words)
            if head.reads_names:
                read_names = name_matrix(names, list(names), self._words)
            else:
                features = visual
        check_head(head, features, read_names)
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
        names = None if self._names is None else name_matrix(self._names, episodes.all_classes, self._words)
        # A subclass with a `compare` of its own may have inherited a `batching` that isn't true of it.
        batching = Batching() if type(head).compare_episodes is Head.compare_episodes else head.batching
        with inference(head):
            read_names = names if head.reads_names else None
            logits = score_in_batches(
                head.compare_episodes, batching, self._clips, indices, on_progress, read_names
            )
            if names is not None and not head.reads_names:
                logits = logits if head.calibrated else on_calibrated_scale(logits)
                logits = logits + self._name_logits(names, *indices)
        return logits.take_along_dim(order.argsort(dim=1)[..., None], dim=1)

    def _name_logits(self, names: Tensor, classes: Tensor, support: Tensor, query: Tensor) -> Tensor:
        """What the names add to the logits (E, Q, N), for episodes as `score_in_batches` takes them."""
        _, way, shot = support.shape
        labels = torch.arange(way, device=names.device).repeat_interleave(shot)
        step = max(1, _WORDS_AT_ONCE // (way * shot + query.shape[1]))
        batches = zip(classes.split(step), support.flatten(1).split(step), query.split(step), strict=True)
        return torch.cat(
            [
                FittedNames.fit(self._words[known], labels, names[own])(self._words[asked])
                for own, known, asked in batches
            ]
        )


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
    names: NameVectors | None = None,
) -> Evaluation:
    """Score `head` on episodes of the given clips. See `Evaluator` and `EpisodeSampler` for the arguments."""
    sampler = EpisodeSampler(labels, way=way, shot=shot, queries=queries, seed=seed, groups=groups)
    return Evaluator(head, features, names=names).run(sampler, episodes)
