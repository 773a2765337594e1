"""Seeded N-way K-shot episodes."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from torch import Tensor

Labels: TypeAlias = Sequence[Hashable] | np.ndarray | Tensor


class EpisodeError(ValueError):
    """The clips can't fill the episode that was asked for."""


@dataclass(frozen=True)
class Episode:
    """Row n of `support` and of `query` holds clips of class `classes[n]`."""

    classes: np.ndarray  # (N,) positions in the sampler's `classes`
    support: np.ndarray  # (N, shot) clip indices
    query: np.ndarray  # (N, queries) clip indices


class EpisodeSampler:
    """`sampler[i]` is episode i, and depends on (seed, i) alone.

    With `groups`, which names each clip's source, episodes are source-disjoint: no query shares a source
    with a support clip of its own class.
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
        self.classes, class_of = number(labels)
        self.num_clips = len(class_of)
        self._members = [np.flatnonzero(class_of == n) for n in range(len(self.classes))]
        self._source = None if groups is None else number(groups)[1]
        self._check_feasible()

    def __getitem__(self, index: int) -> Episode:
        rng = np.random.default_rng([self.seed, index])
        classes = rng.choice(len(self.classes), self.way, replace=False)
        clips = np.stack([self._draw(self._members[n], rng) for n in classes])
        return Episode(classes, support=clips[:, self.queries :], query=clips[:, : self.queries])

    def draw(self, episodes: int) -> Episode:
        """Episodes 0 to `episodes` - 1, stacked along a first axis."""
        drawn = [self[index] for index in range(episodes)]
        return Episode(
            *(np.stack([getattr(one, name) for one in drawn]) for name in ("classes", "support", "query"))
        )

    def _draw(self, members: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """One class's queries, then its support."""
        if self._source is None:
            return rng.choice(members, self.queries + self.shot, replace=False)
        while True:  # ends: _check_feasible saw that some choice of queries leaves enough support
            query, free = [], members
            for clip in rng.permutation(members):
                rest = free[self._source[free] != self._source[clip]]
                if len(rest) >= self.shot:
                    query.append(clip)
                    free = rest
                if len(query) == self.queries:
                    return np.concatenate([query, rng.choice(free, self.shot, replace=False)])

    def _check_feasible(self) -> None:
        if len(self.classes) < self.way:
            raise EpisodeError(f"{self.way}-way episodes need {self.way} classes, got {len(self.classes)}")
        classes = list(zip(self.classes, self._members, strict=True))
        need = self.shot + self.queries
        if small := [f"{name} ({len(clips)})" for name, clips in classes if len(clips) < need]:
            raise EpisodeError(
                f"{self.shot}-shot episodes need {need} clips a class ({self.shot} support, "
                f"{self.queries} query); too few in: {', '.join(small)}"
            )
        if self._source is None:
            return
        if tied := [str(name) for name, clips in classes if not self._can_part(self._source[clips])]:
            raise EpisodeError(
                f"source-disjoint {self.shot}-shot episodes need {self.shot} clips a class from other "
                f"sources than its queries'; too few in: {', '.join(tied)}"
            )

    def _can_part(self, sources: np.ndarray) -> bool:
        """Whether some of a class's sources hold enough queries while the others hold enough support."""
        totals = {0}
        for size in Counter(sources.tolist()).values():
            totals |= {total + size for total in totals if total < self.queries}
        return any(self.queries <= total <= len(sources) - self.shot for total in totals)


def number(labels: Labels) -> tuple[list, np.ndarray]:
    """The sorted distinct labels, and each clip's position among them."""
    names, positions = np.unique(
        np.asarray(labels.cpu() if isinstance(labels, Tensor) else labels), return_inverse=True
    )
    return names.tolist(), positions
