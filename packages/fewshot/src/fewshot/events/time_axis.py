"""Several recordings laid end to end on one axis of time, so that their events are scored as arrays."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewshot.events.matching import Integers

Events = Mapping[str, Iterable[tuple[float, float, str]]]  # a recording's name -> (start, end, label), in s

SECOND = 1_000_000  # times are whole microseconds, so that 0.1 + 0.2 ends where 0.3 starts
TICK = SECOND // 10


class Spans(NamedTuple):
    """Events as arrays, with an element for each."""

    start: Integers
    end: Integers
    label: Integers
    recording: Integers

    @property
    def is_point(self) -> NDArray[np.bool_]:
        return np.asarray(self.start == self.end)

    def pick(self, which: NDArray[np.bool_] | Integers) -> "Spans":
        return Spans(*(column[which] for column in self))

    def covers(self, cuts: Integers) -> NDArray[np.bool_]:
        """For each piece between two cuts, whether an event covers it."""
        opened, closed = (np.bincount(cuts.searchsorted(times), minlength=len(cuts)) for times in self[:2])
        return np.cumsum(opened - closed)[:-1] > 0

    def on(self, clock: Integers, cuts: Integers) -> Integers:
        """The starts and ends (N, 2) by a `clock` that is given at each cut."""
        return clock[cuts.searchsorted(np.stack(self[:2], axis=1))]


class Axis(NamedTuple):
    """What `end_to_end` returns. `stated` is the time of each recording up to the truth's last word on it."""

    found: Spans
    true: Spans
    watched: Spans
    stated: Spans
    labels: list[str]


def end_to_end(found: Events, truth: Events, watched: Events, names: Sequence[str], gap: int) -> Axis:
    """The recordings `names` on one axis, at least `gap` apart. Only `watched` spans may have no end."""
    numbers = {name: number for number, name in enumerate(names)}
    labels: dict[str, int] = {}
    tables = []
    for side in (found, truth, watched):
        rows = [
            (
                start * SECOND,
                end * SECOND,
                0 if side is watched else labels.setdefault(label, len(labels)),
                numbers[name],
            )
            for name, events in side.items()
            for start, end, label in events
        ]
        table = np.array(rows, np.float64).reshape(-1, 4).round()
        start, end = table[:, 0], table[:, 1]
        if (bad := ~((start >= 0) & (start <= end) & np.isfinite(start if side is watched else end))).any():
            raise ValueError(
                f"an event needs 0 <= start <= end, got {start[bad][0] / SECOND} and {end[bad][0] / SECOND}"
            )
        tables.append(table)

    def last_time(of: Sequence[NDArray[np.float64]]) -> Integers:
        rows, last = np.concatenate(of), np.zeros(len(names))
        np.maximum.at(last, rows[:, 3].astype(int), np.where(np.isfinite(rows[:, 1]), rows[:, 1], rows[:, 0]))
        return last.astype(np.int64)

    lengths = last_time(tables) + 1  # so that a point at the very end is inside
    room = ((lengths + gap) // TICK + 1) * TICK  # so that each recording starts on a tick
    offsets, each = np.cumsum(room) - room, np.arange(len(names))
    stated = Spans(offsets, offsets + last_time(tables[1:]), each, each)
    spans = []
    for table in tables:
        recording = table[:, 3].astype(np.int64)
        times = np.minimum(table[:, :2], lengths[recording, None]).astype(np.int64) + offsets[recording, None]
        spans.append(Spans(times[:, 0], times[:, 1], table[:, 2].astype(np.int64), recording))
    return Axis(spans[0], spans[1], spans[2], stated, list(labels))
