"""Tables of what a head computes from two clips alone, for the episodes that draw the same pair again."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from fewshot.episodes.encoded import EncodedClips
from fewshot.features import Features, apply, parts

# Two sets of encoded clips, (E, A, ...) and (E, B, ...) -> a value for each pair of them, (E, A, B, ...).
PairFunction: TypeAlias = Callable[[Any, Any], Features]


class ClipBuffer:
    """Room for encoded clips, (E, A, ...)."""

    def __init__(self, clips: EncodedClips, shape: torch.Size) -> None:
        self.shape, self._clips, self._rows = shape, clips, clips.empty(shape.numel())
        self._shaped = apply(lambda part: part.view(*shape, *part.shape[1:]), self._rows)

    def fill(self, index: Tensor) -> Features:
        self._clips.read(index.flatten(), self._rows)
        return self._shaped


class PairTable:
    """`function` of each clip of `rows` with each of `columns`, both sorted, filled `pairs` at a time."""

    def __init__(
        self, function: PairFunction, clips: EncodedClips, rows: Tensor, columns: Tensor, pairs: int
    ) -> None:
        self._rows, self._columns = rows, columns
        right = ClipBuffer(clips, columns[None].shape).fill(columns)
        # Steps of one size share a buffer, so the last overlaps the one before it.
        steps = math.ceil(len(rows) / max(1, pairs // len(columns)))
        step = math.ceil(len(rows) / steps)
        left = ClipBuffer(clips, torch.Size((1, step)))
        for start in (*range(0, len(rows) - step, step), len(rows) - step):
            found = function(left.fill(rows[start : start + step]), right)
            if start == 0:
                table = apply(lambda part: part.new_empty(1, len(rows), *part.shape[2:]), found)
            for target, part in zip(parts(table), parts(found), strict=True):
                target[:, start : start + step] = part
        self._values = apply(lambda part: part.flatten(0, 2), table)

    def look_up(self, left: Tensor, right: Tensor) -> Features:
        """Clip indices (E, A) and (E, B) -> (E, A, B, ...)."""
        rows, columns = torch.searchsorted(self._rows, left), torch.searchsorted(self._columns, right)
        return _cells(self._values, rows[..., None] * len(self._columns) + columns[:, None])


class ClassTable:
    """`function` of each two clips of one class. `members` has each class's clips."""

    def __init__(self, function: PairFunction, clips: EncodedClips, members: Sequence[Tensor]) -> None:
        # The classes' squares lie one after the other. Each clip has the start of its row, and its column.
        self._row_starts, self._columns = members[0].new_zeros(2, clips.count)
        total, start = sum(len(own) ** 2 for own in members), 0
        for own in members:
            group = ClipBuffer(clips, own[None].shape).fill(own)
            found = apply(lambda part: part.flatten(0, 2), function(group, group))
            if start == 0:
                self._values = apply(lambda part: part.new_empty(total, *part.shape[1:]), found)
            for target, part in zip(parts(self._values), parts(found), strict=True):
                target[start : start + len(part)] = part
            self._columns[own] = torch.arange(len(own), device=own.device)
            self._row_starts[own] = start + len(own) * self._columns[own]
            start += len(own) ** 2

    def look_up(self, clips: Tensor) -> Features:
        """The indices (G, K) of groups of clips, each of one class -> (G, K, K, ...)."""
        return _cells(self._values, self._row_starts[clips][..., None] + self._columns[clips][:, None])


def _cells(values: Features, cells: Tensor) -> Features:
    flat = cells.flatten()
    return apply(lambda part: part.index_select(0, flat).unflatten(0, cells.shape), values)
