"""What describes a set of clips: one tensor, or several by name. The first axis is always the clip."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import torch
from torch import Tensor

Features: TypeAlias = Tensor | dict[str, Tensor]


def parts(features: Features) -> list[Tensor]:
    """Every tensor of `features`, by name."""
    return [features[name] for name in sorted(features)] if isinstance(features, dict) else [features]


def apply(function: Callable[[Tensor], Tensor], features: Features) -> Features:
    """`function` of each tensor, under the same names."""
    if isinstance(features, dict):
        return {name: function(features[name]) for name in sorted(features)}
    return function(features)


def count(features: Features) -> int:
    """The number of clips."""
    return len(parts(features)[0])


def take(features: Features, index: Tensor | slice) -> Features:
    """The clips at `index`."""
    if isinstance(index, slice):
        return apply(lambda part: part[index], features)
    return apply(lambda part: part.index_select(0, index.to(part.device, non_blocking=True)), features)


def stack(batches: Sequence[Features]) -> Features:
    """The clips of all batches, as one."""
    if not batches:
        return torch.empty(0)
    joined = map(torch.cat, zip(*map(parts, batches), strict=True))
    return apply(lambda _: next(joined), batches[0])


def map_clips(function: Callable[[Features], Features], features: Features, chunk: int = 64) -> Features:
    """`function` of all clips, a chunk at a time, so that only the result is ever held whole."""
    total = count(features)
    if total <= chunk:
        return function(features)
    shapes = function(take(features, slice(1)))
    result = apply(lambda part: part.new_empty(total, *part.shape[1:]), shapes)
    for start in range(0, total, chunk):
        rows = slice(start, start + chunk)
        for target, part in zip(parts(result), parts(function(take(features, rows))), strict=True):
            target[rows] = part
    return result
