"""Batches of episodes, as `Head.compare_episodes` gets them.

Many episodes draw the same pair of clips. So what a head computes from two clips alone, such as their dot
product, is computed once for all pairs and kept in a table, where that is less work than episode by episode.

Axes: E episodes; in each, N classes, K shots, S = N K support clips and Q queries.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from fewshot.episodes.encoded import EncodedClips
from fewshot.episodes.tables import ClassTable, ClipBuffer, PairFunction, PairTable
from fewshot.features import Features, apply, parts

_ACCELERATOR_FACTOR = 8  # a CPU is fastest on batches that fit its cache, a GPU on far larger ones
_TABLE_SHARE = 2 / 3  # a table must save a third of the pairs to pay for its look-ups
_EPISODES_A_CLASS = 250  # with fewer, scoring class by class leaves the batches too small


@dataclass(frozen=True)
class Batching:
    """How a head wants its episodes batched. The sizes are for a CPU, and bound the memory."""

    clips: int = 1024  # the most clips that a batch copies out of the encoded ones
    pairs: int = 2**16  # the most query-support pairs in a batch, or in one step of filling a table
    table: int = 0  # the most pairs in a table. 0 suits a head that reads `support` and `query` itself
    by_class: bool = False  # a class's logit depends on its own support alone, so a table need hold only that
    class_table: int = 0  # the most pairs in a table for `within_class`, where that of all pairs doesn't pay


def dot_products(left: Features, right: Features) -> Features:
    """(E, A, D) and (E, B, D) -> (E, A, B), for each descriptor."""
    others = iter(parts(right))
    return apply(lambda part: part @ next(others).mT, left)


class EpisodeBatch:
    """E episodes of `way` classes and `shot` clips a class. The support comes class by class.

    `names` (E, N, D) has the classes' names, where they are given and the head defines `compare_named`.
    A pair function is also its table's key: give a function or a method, not a new lambda each time.
    """

    def __init__(self, workspace: "_Workspace", support: Tensor, query: Tensor, names: Tensor | None) -> None:
        _, self.way, self.shot = support.shape
        self.device, self.names = support.device, names
        self._workspace, self._support, self._query = workspace, support.flatten(1), query

    def __len__(self) -> int:
        return len(self._query)

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        """Each episode's encoded support (S, ...) and queries (Q, ...)."""
        take = self._workspace.clips.take
        return zip(map(take, self._support), map(take, self._query), strict=True)

    @cached_property
    def support_labels(self) -> Tensor:
        """(S,) in 0..N-1, on the CPU. They are the same in all episodes."""
        return torch.arange(self.way).repeat_interleave(self.shot)

    @cached_property
    def support(self) -> Any:
        """The encoded support, (E, S, ...). The next batch overwrites it."""
        return self._workspace.gather("support", self._support)

    @cached_property
    def query(self) -> Any:
        """The encoded queries, (E, Q, ...). The next batch overwrites them."""
        return self._workspace.gather("query", self._query)

    def query_to_support(self, function: PairFunction = dot_products) -> Any:
        """`function` of each query and each support clip: (E, Q, S, ...)."""
        if self._workspace.tabled:
            return self._workspace.table("query", function).look_up(self._query, self._support)
        return function(self.query, self.support)

    def within_support(self, function: PairFunction = dot_products) -> Any:
        """`function` of each two support clips: (E, S, S, ...)."""
        if self._workspace.tabled:
            return self._workspace.table("support", function).look_up(self._support, self._support)
        return function(self.support, self.support)

    def within_class(self, function: PairFunction = dot_products) -> Any:
        """`function` of each two support clips of one class: (E N, K, K, ...)."""
        if self._workspace.tabled:
            classes = self._support.view(-1, self.shot)
            return self._workspace.table("support", function).look_up(classes, classes)
        if self._workspace.classes_tabled:
            return self._workspace.class_table(function).look_up(self._support.view(-1, self.shot))
        clips = apply(lambda part: part.view(-1, self.shot, *part.shape[2:]), self.support)
        return function(clips, clips)


def score_in_batches(
    compare: Callable[[EpisodeBatch], Tensor],
    batching: Batching,
    clips: EncodedClips,
    episodes: tuple[Tensor, Tensor, Tensor],
    on_progress: Callable[[float], object] = lambda _: None,
    names: Tensor | None = None,
) -> Tensor:
    """The logits (E, Q, N) of `episodes`: their classes (E, N), support (E, N, K) and queries (E, Q).

    `names` has a row for each class that `episodes` may draw.
    """
    classes, support, query = episodes
    way = classes.shape[1]
    sizes = [size for size in classes.flatten().bincount().tolist() if size]
    if batching.by_class and names is None and len(query) >= _EPISODES_A_CLASS * len(sizes):
        # An N-way episode is N episodes of one class each. Those of one class share a table.
        order = classes.flatten().argsort(stable=True)
        shares = zip(
            support.flatten(0, 1)[order, None].split(sizes), query[order // way].split(sizes), strict=True
        )
        workspaces = [_Workspace(clips, batching, *share) for share in shares]
        if all(workspace.tabled for workspace in workspaces):
            logits = torch.cat(
                [one.score(compare, lambda done: on_progress(done / way)) for one in workspaces]
            )
            return logits[order.argsort()].view(len(query), way, -1).mT
    return _Workspace(clips, batching, support, query, classes).score(
        compare, on_progress, lambda rows: None if names is None else names[classes[rows]]
    )


class _Workspace:
    """What the batches of some episodes share: tables of pairs, and the memory that clips are copied to."""

    def __init__(
        self,
        clips: EncodedClips,
        batching: Batching,
        support: Tensor,
        query: Tensor,
        classes: Tensor | None = None,
    ) -> None:
        self.clips, self._support, self._query = clips, support, query
        self._drawn = {"support": support.unique(), "query": query.unique()}
        self._tables: dict[tuple[str, PairFunction], PairTable] = {}
        self._buffers: dict[str, ClipBuffer] = {}
        supports, queries = support.shape[1] * support.shape[2], query.shape[1]
        columns = len(self._drawn["support"])
        pairs = max(len(self._drawn["query"]), columns) * columns
        self.tabled = pairs <= min(batching.table, _TABLE_SHARE * len(query) * queries * supports)
        self._class_tables: dict[PairFunction, ClassTable] = {}
        self._members: list[Tensor] = []  # each class's clips that are drawn as support
        if classes is not None and batching.class_table and not self.tabled:
            self._members = [support[classes == drawn].unique() for drawn in classes.unique()]
        asked = support.numel() * support.shape[2]
        within = sum(len(own) ** 2 for own in self._members)
        self.classes_tabled = 0 < within <= min(batching.class_table, _TABLE_SHARE * asked)
        factor = 1 if clips.device.type == "cpu" else _ACCELERATOR_FACTOR
        self._pairs = factor * batching.pairs
        size = self._pairs // (queries * supports)
        self._size = max(
            1, size if self.tabled else min(size, factor * batching.clips // (queries + supports))
        )

    def score(
        self,
        compare: Callable[[EpisodeBatch], Tensor],
        on_progress: Callable[[float], object],
        names_of: Callable[[slice], Tensor | None] = lambda _: None,
    ) -> Tensor:
        logits = None
        for start in range(0, len(self._query), self._size):
            rows = slice(start, start + self._size)
            found = compare(EpisodeBatch(self, self._support[rows], self._query[rows], names_of(rows)))
            # Allocated once: small results kept between large temporaries would fragment the heap.
            logits = found.new_empty(len(self._query), *found.shape[1:]) if logits is None else logits
            logits[rows] = found
            on_progress(len(found))
        self._tables.clear()
        self._class_tables.clear()
        self._buffers.clear()
        assert logits is not None
        return logits

    def gather(self, role: str, index: Tensor) -> Features:
        """Every batch reuses one buffer, since fresh memory can cost more than the arithmetic on it."""
        if role not in self._buffers or self._buffers[role].shape != index.shape:
            self._buffers.pop(role, None)  # freed before the next is allocated
            self._buffers[role] = ClipBuffer(self.clips, index.shape)
        return self._buffers[role].fill(index)

    def table(self, role: str, function: PairFunction) -> PairTable:
        """The table of `function`, between the clips that are drawn in `role` and those drawn as support."""
        if (role, function) not in self._tables:
            rows, columns = self._drawn[role], self._drawn["support"]
            self._tables[role, function] = PairTable(function, self.clips, rows, columns, self._pairs)
        return self._tables[role, function]

    def class_table(self, function: PairFunction) -> ClassTable:
        """The table of `function` within each class."""
        if function not in self._class_tables:
            self._class_tables[function] = ClassTable(function, self.clips, self._members)
        return self._class_tables[function]
