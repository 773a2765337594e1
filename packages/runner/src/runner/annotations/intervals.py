"""Sets of time, as sorted lists of (start, end) that neither overlap nor touch."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence

Interval = tuple[float, float]


def union(intervals: Iterable[Interval]) -> list[Interval]:
    """The time that any of `intervals` covers: [(3, 5), (0, 1), (1, 2)] -> [(0, 2), (3, 5)]."""
    joined: list[Interval] = []
    for start, end in sorted(intervals):
        if joined and start <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        elif start < end:
            joined.append((start, end))
    return joined


def inside(start: float, end: float, time: Sequence[Interval]) -> list[Interval]:
    """The parts of one interval that the set `time` covers."""
    parts = []
    for index in range(bisect_right(time, start, key=lambda one: one[1]), len(time)):
        if time[index][0] >= end:
            break
        parts.append((max(start, time[index][0]), min(end, time[index][1])))
    return parts


def outside(start: float, end: float, time: Sequence[Interval]) -> list[Interval]:
    """The parts of one interval that the set `time` doesn't cover."""
    edges = [start, *(edge for part in inside(start, end, time) for edge in part), end]
    return [(first, last) for first, last in zip(edges[::2], edges[1::2], strict=True) if first < last]


def intersection(time: Iterable[Interval], other: Sequence[Interval]) -> list[Interval]:
    """The time that is in both sets."""
    return [part for start, end in time for part in inside(start, end, other)]


def difference(time: Iterable[Interval], other: Sequence[Interval]) -> list[Interval]:
    """The time that is in the first set and not in the second."""
    return [part for start, end in time for part in outside(start, end, other)]


def contains(time: Sequence[Interval], moment: float) -> bool:
    """Whether `moment` is in the set. An interval holds its start, but not its end."""
    index = bisect_right(time, moment, key=lambda one: one[1])
    return index < len(time) and time[index][0] <= moment


def total(time: Iterable[Interval]) -> float:
    """The seconds in a set."""
    return sum((end - start for start, end in time), 0.0)
