"""Seeded N-way K-shot episodes. Drawing them needs no torch."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, TypeAlias, Union

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor

Labels: TypeAlias = Union[Sequence[Hashable], np.ndarray, "Tensor"]


class EpisodeError(ValueError):
    """The clips can't fill the episode that was asked for."""


@dataclass(frozen=True)
class Episode:
    """Row n of `support` and of `query` holds clips of class `classes[n]`.

    Give a head the queries as `shuffled_query`: in class order, their places would tell it their labels.
    `EpisodeSampler.draw` stacks many episodes in one, along a first axis.
    """

    classes: np.ndarray  # (N,) positions in `all_classes`
    support: np.ndarray  # (N, shot) clip indices
    query: np.ndarray  # (N, queries) clip indices
    order: np.ndarray  # (N queries,) a random order of the flattened `query`
    all_classes: list  # the sampler's `classes`

    @property
    def shuffled_query(self) -> np.ndarray:
        """(N queries,): the queries' clip indices, in random order."""
        return np.take_along_axis(self.query.reshape(self.order.shape), self.order, axis=-1)

    @property
    def query_labels(self) -> np.ndarray:
        """(N queries,): the label in 0..N-1 of each of `shuffled_query`."""
        return self.order // self.query.shape[-1]


class EpisodeSampler:
    """`sampler[i]` is episode i, and depends on (seed, i) alone.

    `labels` has each clip's class. An episode has `way` classes, with `shot` support clips and `queries`
    queries of each. With `groups`, which names each clip's source, episodes are source-disjoint: no query
    shares a source with a support clip of its own class.
    """

    def __init__(
        self,
        labels: Labels,
        *,
        way: int = 5,
        shot: int = 5,
        queries: int = 1,
        seed: int = 0,
        groups: Labels | None = None,
    ) -> None:
        for name, value, least in (("way", way, 2), ("shot", shot, 1), ("queries", queries, 1)):
            if value < least:
                raise EpisodeError(f"{name} must be at least {least}, got {value}")
        if groups is not None and len(groups) != len(labels):
            raise EpisodeError(f"got {len(labels)} labels but {len(groups)} groups; each clip needs both")
        self.way, self.shot, self.queries, self.seed = way, shot, queries, seed
        self.classes, class_of = encode_labels(labels)
        self.num_clips = len(class_of)
        self._by_class = class_of.argsort(kind="stable")
        self._sizes = np.bincount(class_of).tolist()
        self._starts = np.cumsum([0, *self._sizes])
        self._sources = (
            None if groups is None else np.split(encode_labels(groups)[1][self._by_class], self._starts[1:-1])
        )
        self._check_feasible()

    def __getitem__(self, index: int) -> Episode:
        drawn = self._draw([index])
        return Episode(drawn.classes[0], drawn.support[0], drawn.query[0], drawn.order[0], self.classes)

    def draw(self, episodes: int) -> Episode:
        """Episodes 0 to `episodes` - 1, stacked along a first axis."""
        if episodes < 1:
            raise ValueError(f"episodes must be at least 1, got {episodes}")
        return self._draw(range(episodes))

    def _draw(self, indices: Sequence[int]) -> Episode:
        """Stored results name only their seed, so the calls to the generator, and their order, must stay."""
        size = self.queries + self.shot
        classes = np.empty((len(indices), self.way), np.int64)
        # Places within each class: its queries, then its support.
        places = np.empty((len(indices), self.way, size), np.int64)
        order = np.empty((len(indices), self.way * self.queries), np.int64)
        for row, index in enumerate(indices):
            rng = np.random.Generator(np.random.PCG64((self.seed, index)))
            classes[row] = chosen = rng.choice(len(self.classes), self.way, False)
            if self._sources is None:
                places[row] = [rng.choice(self._sizes[n], size, False) for n in chosen.tolist()]
            else:
                places[row] = [self._draw_apart(self._sources[n], rng) for n in chosen.tolist()]
            order[row] = rng.permutation(order.shape[1])
        clips = self._by_class[self._starts[classes, None] + places]
        return Episode(classes, clips[..., self.queries :], clips[..., : self.queries], order, self.classes)

    def _draw_apart(self, sources: np.ndarray, rng: np.random.Generator) -> list[int]:
        """Queries and then support from one class, whose clips have these sources."""
        while True:  # ends: _check_feasible saw that some choice of queries leaves enough support
            query, free = [], np.arange(len(sources))
            for clip in rng.permutation(len(sources)):
                rest = free[sources[free] != sources[clip]]
                if len(rest) >= self.shot:
                    query.append(clip)
                    free = rest
                if len(query) == self.queries:
                    return query + free[rng.choice(len(free), self.shot, False)].tolist()

    def _check_feasible(self) -> None:
        if len(self.classes) < self.way:
            raise EpisodeError(f"{self.way}-way episodes need {self.way} classes, got {len(self.classes)}")
        sizes = zip(self.classes, self._sizes, strict=True)
        need = self.shot + self.queries
        if small := [f"{name} ({size})" for name, size in sizes if size < need]:
            raise EpisodeError(
                f"{self.shot}-shot episodes need {need} clips a class ({self.shot} support, "
                f"{self.queries} query); too few in: {', '.join(small)}"
            )
        if self._sources is None:
            return
        sources = zip(self.classes, self._sources, strict=True)
        if tied := [str(name) for name, own in sources if not self._can_separate(own)]:
            raise EpisodeError(
                f"source-disjoint {self.shot}-shot episodes need {self.shot} clips a class from other "
                f"sources than its queries'; too few in: {', '.join(tied)}"
            )

    def _can_separate(self, sources: np.ndarray) -> bool:
        """Whether some of a class's sources hold enough queries while the others hold enough support."""
        totals = {0}
        for size in Counter(sources.tolist()).values():
            totals |= {total + size for total in totals if total < self.queries}
        return any(self.queries <= total <= len(sources) - self.shot for total in totals)


def encode_labels(labels: Labels) -> tuple[list, np.ndarray]:
    """The sorted distinct labels, and each clip's position among them. None and NaN raise ValueError."""
    given = labels.cpu().numpy() if hasattr(labels, "cpu") else labels
    # Checked one by one, since among strings NumPy would turn NaN into the label "nan".
    for position, label in enumerate(np.asarray(given, dtype=object).ravel()):
        if label is None or (isinstance(label, Real) and math.isnan(label)):
            raise ValueError(f"a label or a group is missing: the one at position {position} is {label}")
    names, positions = np.unique(np.asarray(given), return_inverse=True)
    return names.tolist(), positions
