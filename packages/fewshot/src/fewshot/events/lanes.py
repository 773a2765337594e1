"""Which labels can happen at once, and which are point events.

Labels that never overlap in the examples share a lane, where one at most is going on at any time. Each lane
is learned and decoded apart from the others.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import combinations

import numpy as np

from fewshot.events.recordings import Recording, StepMark
from fewshot.events.windows import Windows

Pair = tuple[str, str]  # two labels, in alphabetical order

_POINT = 0.6  # seconds around a point event that are learned as showing it
# Marks made by hand spill into their neighbours. They overlap only if they share this many seconds, or half
# of the shorter one.
_SPILL = 1.0


def point_labels(recordings: Iterable[Recording]) -> frozenset[str]:
    """The labels of which most marks have no length."""
    votes: Counter[str] = Counter()
    for recording in recordings:
        for start, end, label in recording.events:
            votes[label] += 1 if start == end else -1
    return frozenset(label for label, vote in votes.items() if vote > 0)


def marks_in_steps(recording: Recording, windows: Windows, points: Collection[str]) -> list[StepMark]:
    """The recording's events in order, each once. Each holds a step at least, and points are widened."""
    events = sorted({(one[0], one[1], one[2]) for one in recording.events if one[0] <= recording.duration})
    if not events:
        return []
    labels = np.array([event[2] for event in events])
    starts, ends = windows.in_steps([event[:2] for event in events]).T
    middles, widths = (starts + ends) / 2, ends - starts
    for label in points:
        own = np.flatnonzero(labels == label)
        own = own[middles[own].argsort()]
        apart = np.diff(middles[own], prepend=-np.inf, append=np.inf)
        widths[own] = np.minimum(max(_POINT / windows.step, 2), np.minimum(apart[:-1], apart[1:]))
    count, widths = windows.count(recording.duration), widths.clip(min=1)
    starts = (middles - widths / 2).round(6).clip(0, count - 1)
    ends = (middles + widths / 2).round(6).clip(1, count)
    return sorted(map(StepMark, starts.tolist(), ends.tolist(), labels.tolist()))


def overlapping(marks: Iterable[Sequence[StepMark]], step: float) -> set[Pair]:
    """The labels that happen at once somewhere. `marks` has each recording's, in order."""
    pairs: set[Pair] = set()
    for own in marks:
        going_on: dict[str, StepMark] = {}  # each label's mark that lasts longest
        for mark in own:
            going_on = {label: other for label, other in going_on.items() if other.end > mark.start}
            for label, other in going_on.items():
                shared = min(mark.end, other.end) - mark.start
                shorter = min(mark.end - mark.start, other.end - other.start)
                if label != mark.label and shared >= min(_SPILL / step, shorter / 2):
                    pairs.add((min(label, mark.label), max(label, mark.label)))
            if mark.end > going_on.get(mark.label, mark._replace(end=0)).end:
                going_on[mark.label] = mark
    return pairs


def exclusive_pairs(classes: Sequence[str], overlaps: Collection[Pair], points: Collection[str]) -> set[Pair]:
    """The labels that exclude each other. A point event never excludes an event that lasts."""
    pairs = combinations(sorted(classes), 2)
    return {(a, b) for a, b in pairs if (a, b) not in overlaps and (a in points) == (b in points)}


def into_lanes(classes: Sequence[str], exclusive: Collection[Pair]) -> list[list[str]]:
    """Groups of labels that all exclude each other. Labels that exclude most others are placed first."""
    excludes = Counter(label for pair in exclusive for label in pair)
    lanes: list[list[str]] = []
    for label in sorted(classes, key=lambda label: (-excludes[label], label)):
        fitting = (own for own in lanes if all((min(label, b), max(label, b)) in exclusive for b in own))
        if lane := next(fitting, None):
            lane.append(label)
        else:
            lanes.append([label])
    return sorted(map(sorted, lanes))
