"""A batch of episodes, as `Head.compare_episodes` gets it.

Axes: E episodes, S support clips and Q queries in each.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeAlias

import torch
from torch import Tensor

from fewshot.features import Features, apply, parts

PairFunction: TypeAlias = Callable[[Any, Any], Features]


def dot_products(left: Features, right: Features) -> Features:
    """(E, A, D) and (E, B, D) -> (E, A, B), for each descriptor."""
    others = iter(parts(right))
    return apply(lambda part: part @ next(others).mT, left)


class EpisodeBatch:
    def __init__(self, clips: Features, support: Tensor, query: Tensor) -> None:
        _, self.way, self.shot = support.shape
        self.device = support.device
        self.support_labels = torch.arange(self.way).repeat_interleave(self.shot)
        self._clips, self._support, self._query = clips, support.flatten(1), query

    def __len__(self) -> int:
        return len(self._query)

    @cached_property
    def support(self) -> Any:
        return apply(lambda part: part[self._support], self._clips)

    @cached_property
    def query(self) -> Any:
        return apply(lambda part: part[self._query], self._clips)

    def query_to_support(self, function: PairFunction = dot_products) -> Any:
        return function(self.query, self.support)

    def within_support(self, function: PairFunction = dot_products) -> Any:
        return function(self.support, self.support)
