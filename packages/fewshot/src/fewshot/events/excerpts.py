"""Choosing the parts of the recordings to learn from, so that a fit's cost is bounded."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from fewshot.events.recordings import Flags, Knowledge, ReadSteps, Recording, StepMark, covered, runs
from fewshot.events.windows import Span, Windows
from fewshot.features import AnyFeatures, Features, as_features, check_finite, count, named

# Gives the features of some windows. Each is a recording's number and a span of it, and they come in order.
Embed = Callable[[Sequence[tuple[int, Span]]], Features]
Item = TypeVar("Item")

MOTION = "motion"  # a descriptor whose name starts so describes motion, and any other appearance
MOST_STEPS, MOST_WINDOWS = 12_000, 2_000  # that are learned from. A window costs far more to embed
_TILES = 80  # known time is cut into tiles, of which this many fill that allowance
_BACKGROUND_SHARE = 3  # the background varies most, so it gets this many times a label's share of tiles


class Marked(NamedTuple):
    """A recording, with its number in the caller's list, and its events and knowledge by step."""

    number: int
    recording: Recording
    marks: list[StepMark]
    knowledge: Knowledge

    @property
    def source(self) -> Hashable:
        """What it is held out with. A recording that names no source is its own."""
        return (self.number,) if self.recording.source is None else self.recording.source


@dataclass(frozen=True)
class Excerpt:
    """Consecutive steps of a recording, from step `first`. Each array has a row for each."""

    origin: Marked
    first: int
    features: dict[str, Tensor]
    marks: list[StepMark]  # counted from `first`. They may reach past either end
    stands_for: NDArray[np.float64]  # how many known steps each one represents; 0 if it is only context
    checked: Flags

    def __len__(self) -> int:
        return len(self.checked)


def read_excerpts(
    marked: Sequence[Marked], windows: Windows, reach: int, embed: Embed | None
) -> list[Excerpt]:
    """All known time, or a sample with each label's share, and `reach` steps of context on either side."""
    pieces = []
    for origin, stands_for in _sampled(marked, MOST_STEPS if windows.is_stream else MOST_WINDOWS):
        padded = [(first - reach, stop + reach) for first, stop in runs(stands_for > 0)]
        wanted = covered(padded, len(stands_for)) & origin.knowledge.readable
        pieces += [(origin, first, stands_for[first:stop].copy()) for first, stop in runs(wanted)]
    embedded = _embedded([piece for piece in pieces if piece[0].recording.features is None], windows, embed)
    excerpts = []
    for origin, first, stands_for in pieces:
        given, stop = origin.recording.features, first + len(stands_for)
        features = embedded.pop(0) if given is None else _rows(given, first, stop)
        check_finite(features)
        stop = min(stop, first + count(features))  # a duration may count a last frame that isn't there
        inside = (mark for mark in origin.marks if mark.start < stop and mark.end > first)
        marks = [StepMark(start - first, end - first, label) for start, end, label in inside]
        known = stands_for[: stop - first], origin.knowledge.checked[first:stop]
        excerpts.append(Excerpt(origin, first, features, marks, *known))
    return [excerpt for excerpt in excerpts if len(excerpt)]


def vectors(features: AnyFeatures) -> dict[str, Tensor]:
    """Each descriptor as (steps, D), by name. One with a vector a frame gives their mean direction."""
    described = sorted(named(as_features(features)).items())
    return {
        name: (part if part.ndim == 2 else F.normalize(part.float(), dim=-1).mean(dim=1)).detach().cpu()
        for name, part in described
    }


def spread(items: Sequence[Item], most: int) -> list[Item]:
    """At most `most` of the items, evenly spaced: 2 of [4, 5, 6, 7] -> [5, 7]."""
    taken = min(len(items), most)
    return [items[(2 * index + 1) * len(items) // (2 * taken)] for index in range(taken)]


def _sampled(marked: Sequence[Marked], allowance: int) -> list[tuple[Marked, NDArray[np.float64]]]:
    """The recordings to read, and for each step how many steps it stands for."""
    tiles: list[tuple[int, int, int]] = []  # a recording's place in `marked`, a first step and a stop
    showing: dict[str | None, list[int]] = defaultdict(list)  # each label's tiles; None has the unmarked ones
    for place, origin in enumerate(marked):
        own = [
            (start, min(start + allowance // _TILES, stop))
            for first, stop in runs(origin.knowledge.known)
            for start in range(first, stop, allowance // _TILES)
        ]
        firsts, stops = np.array(own, int).reshape(-1, 2).T
        labels: list[set[str]] = [set() for _ in own]
        for start, end, label in origin.marks:
            for index in range(stops.searchsorted(start + 0.5), firsts.searchsorted(end - 0.5)):
                labels[index].add(label)
        for (first, stop), shown in zip(own, labels, strict=True):
            for key in shown or [None]:
                showing[key].append(len(tiles))
            tiles.append((place, first, stop))

    def chosen(share: int) -> dict[int, float]:
        """Some tiles of each label, and how many tiles each one stands for."""
        weights: dict[int, float] = {}
        for label, members in showing.items():
            taken = spread(members, share * (_BACKGROUND_SHARE if label is None else 1))
            weights |= {n: min(weights.get(n, np.inf), len(members) / len(taken)) for n in taken}
        return weights

    def exceeds(share: int) -> bool:
        return sum(tiles[n][2] - tiles[n][1] for n in chosen(share)) > allowance

    share = max(bisect_left(range(1, min(len(tiles), allowance) + 1), True, key=exceeds), 1)
    stands_for: dict[int, NDArray[np.float64]] = {}
    for number, weight in sorted(chosen(share).items()):
        place, first, stop = tiles[number]
        if place not in stands_for:
            stands_for[place] = np.zeros(len(marked[place].knowledge.known))
        stands_for[place][first:stop] = weight
    return [(marked[place], weights) for place, weights in stands_for.items()]


def _rows(given: AnyFeatures | ReadSteps, first: int, stop: int) -> dict[str, Tensor]:
    if callable(given):
        return {name: part[: stop - first] for name, part in vectors(given(first, stop)).items()}
    whole: Any = given if isinstance(given, Mapping) else {"": given}
    return vectors({name: part[first:stop] for name, part in whole.items()})


def _embedded(
    pieces: Sequence[tuple[Marked, int, NDArray[np.float64]]], windows: Windows, embed: Embed | None
) -> list[dict[str, Tensor]]:
    """The features of each piece, from one call of `embed` with the windows in order."""
    if not pieces:
        return []
    if embed is None:
        raise ValueError("each recording needs its `features`, unless `embed` is given")
    wanted = [
        [(origin.number, span) for span in windows.spans(origin.recording.duration, range(n, n + len(steps)))]
        for origin, n, steps in pieces
    ]
    in_order = sorted(window for own in wanted for window in own)
    described, row = vectors(embed(in_order)), {window: index for index, window in enumerate(in_order)}
    return [{name: part[row[own[0]] :][: len(own)] for name, part in described.items()} for own in wanted]
