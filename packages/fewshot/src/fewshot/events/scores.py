"""How well the events found in long recordings agree with the true ones. Needs NumPy, and no torch."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Events = Mapping[str, Iterable[tuple[float, float, str]]]  # a recording's name -> (start, end, label), in s
Unmarked = Literal["skip", "background"]
Integers = NDArray[np.int64]

_SECOND = 1_000_000  # times are whole microseconds, so that 0.1 + 0.2 ends where 0.3 starts
_TICK = _SECOND // 10
_NO_ACTION = "\0"  # labels known background: its time is counted, but it is no class


@dataclass(frozen=True)
class Score:
    """The scores of one class, or of all together. Shares are in percent, and None where they are 0 of 0."""

    frame_accuracy: float | None  # of the counted ticks; for a class, of the ticks that truly show it
    precision: float | None  # matched / found
    recall: float | None  # matched / true
    f1: float | None
    true: int  # events
    found: int
    matched: int
    count_error: float  # |found - true| in a recording, on average; overall, the sum over the classes


@dataclass(frozen=True)
class EventScores:
    """What `score_events` returns."""

    overall: Score
    classes: dict[str, Score]
    overlap: float
    unmarked: Unmarked  # what was done with time that the truth doesn't mark
    seconds: float  # that were counted
    uncounted: int  # found events that lie outside that time, and so are neither right nor wrong


def labels_every_second(truth: Events) -> bool:
    """Whether annotations label all that happens, and not only some actions of interest.

    They do if they cover 80% of the time up to each recording's last mark, and at least half of the ranges
    are followed by another within a second.
    """
    covered = length = followed = ranges = 0.0
    for events in truth.values():
        reached = None
        for start, end, _ in sorted(events):
            followed += reached is not None and start - reached <= 1
            covered += max(0.0, end - max(start, reached or 0.0))
            reached = max(end, reached or 0.0)
            ranges += 1
        length += reached or 0.0
    return ranges > 0 and covered >= 0.8 * length and followed >= ranges / 2


def score_events(
    found: Events,
    truth: Events,
    *,
    overlap: float = 0.25,
    unmarked: Unmarked | None = None,
    ignore: Collection[str] = (),
    only: Collection[str] | None = None,
    background: Mapping[str, Iterable[tuple[float, float]]] | None = None,
) -> EventScores:
    """Frame accuracy in ticks of 0.1 s, the segmental F1 of Lea et al. (2017), and count errors.

    A found event is matched if its intersection over union with the true event of its class that it fits best
    is at least `overlap`, and no other has matched that one. Events that touch stay separate events. A tick
    is right if it has found labels and all of them are true, or if neither side labels it.

    Args:
        found, truth: for each recording, its events as (start, end, label), in seconds. Every recording of
            `found` must be in `truth`, if only with no events.
        unmarked: "skip" counts only the time that `truth` labels. "background" counts all the time up to a
            recording's last event, so that an event found in unmarked time is false. By default it is "skip"
            if `labels_every_second(truth)`.
        ignore: labels whose true time isn't counted, and whose found events are dropped.
        only: the classes to score. Time with any other label is counted, as background.
        background: for recordings of `truth`, the (start, end) of time that is known to show no action. It
            is counted even where unmarked time is skipped.
    """
    if not 0 < overlap <= 1:
        raise ValueError(f"overlap must be above 0 and at most 1, got {overlap}")
    if unmarked not in (None, "skip", "background"):
        raise ValueError(f"unmarked must be 'skip' or 'background', got {unmarked!r}")
    if strangers := [name for name in (*found, *(background or ())) if name not in truth]:
        raise ValueError(f"truth lacks the recording {strangers[0]!r}")
    marks = {name: list(events) for name, events in truth.items()}
    unmarked = unmarked or ("skip" if labels_every_second(marks) else "background")
    for name, spans in (background or {}).items():
        marks[name] += [(start, end, _NO_ACTION) for start, end in spans]
    guessed, true, labels, recorded = _end_to_end(found, marks)

    # Time is cut at every boundary, into pieces within which nothing changes.
    cuts = np.unique(np.concatenate([spans[side] for spans in (guessed, true, recorded) for side in (0, 1)]))
    ignored = np.isin(true.label, [index for index, label in enumerate(labels) if label in ignore])
    counted = true.pick(~ignored).covers(cuts)
    if unmarked == "background":
        counted |= recorded.covers(cuts) & ~true.pick(ignored).covers(cuts)
    ticks = np.diff((cuts + _TICK // 2 - 1) // _TICK) * counted  # a tick is where its middle is
    clock = np.concatenate([[0], np.cumsum(np.diff(cuts) * counted)])  # counted time up to each cut

    classes: dict[str, Score] = {}
    any_true, any_guessed, any_false = np.zeros((3, len(ticks)), bool)
    uncounted = 0
    for label, index in sorted((label, index) for index, label in enumerate(labels)):
        if label == _NO_ACTION or label in ignore or (only is not None and label not in only):
            continue
        ours, theirs = guessed.pick(guessed.label == index), true.pick(true.label == index)
        is_guessed, is_true = ours.covers(cuts), theirs.covers(cuts)
        any_true |= is_true
        any_guessed |= is_guessed
        any_false |= is_guessed & ~is_true
        timed = ours.on(clock, cuts)
        # An event that only grazes the counted time has no tick there.
        timed = timed.pick(timed.end - timed.start >= np.minimum(ours.end - ours.start, _TICK // 2))
        uncounted += len(ours.start) - len(timed.start)
        counts = [np.bincount(spans.recording, minlength=len(truth)) for spans in (timed, theirs)]
        classes[label] = _score(
            _percent(ticks @ (is_guessed & is_true), ticks @ is_true),
            true=len(theirs.start),
            found=len(timed.start),
            matched=_matches(timed, theirs.on(clock, cuts), overlap),
            count_error=float(np.abs(counts[0] - counts[1]).mean()),
        )
    overall = _score(
        _percent(ticks @ (~any_false & (any_guessed == any_true)), ticks.sum()),
        true=sum(score.true for score in classes.values()),
        found=sum(score.found for score in classes.values()),
        matched=sum(score.matched for score in classes.values()),
        count_error=sum(score.count_error for score in classes.values()),
    )
    return EventScores(overall, classes, overlap, unmarked, float(clock[-1] / _SECOND), uncounted)


class _Spans(NamedTuple):
    """Events as arrays, with an element for each."""

    start: Integers
    end: Integers
    label: Integers
    recording: Integers

    def pick(self, which: NDArray[np.bool_] | Integers) -> "_Spans":
        return _Spans(*(column[which] for column in self))

    def covers(self, cuts: Integers) -> NDArray[np.bool_]:
        """For each piece between two cuts, whether an event covers it."""
        opened, closed = (np.bincount(cuts.searchsorted(times), minlength=len(cuts)) for times in self[:2])
        return np.cumsum(opened - closed)[:-1] > 0

    def on(self, clock: Integers, cuts: Integers) -> "_Spans":
        """The same events, timed by a `clock` that is given at each cut."""
        return self._replace(
            start=clock[cuts.searchsorted(self.start)], end=clock[cuts.searchsorted(self.end)]
        )


def _end_to_end(found: Events, truth: Events) -> tuple[_Spans, _Spans, list[str], _Spans]:
    """All recordings on one time axis: the found events, the true ones, their labels, and the recordings."""
    numbers = {name: number for number, name in enumerate(truth)}
    labels: dict[str, int] = {}
    lengths = np.zeros(len(truth), np.int64)
    sides = []
    for side in (found, truth):
        rows = [
            (start * _SECOND, end * _SECOND, labels.setdefault(label, len(labels)), numbers[name])
            for name, events in side.items()
            for start, end, label in events
        ]
        table = np.array(rows, np.float64).reshape(-1, 4).round()
        if (bad := ~((table[:, 0] >= 0) & (table[:, 0] < table[:, 1]) & np.isfinite(table[:, 1]))).any():
            start, end = table[bad][0, :2] / _SECOND
            raise ValueError(f"an event needs 0 <= start < end, got {start} and {end}")
        sides.append(_Spans(*table.astype(np.int64).T))
        np.maximum.at(lengths, sides[-1].recording, sides[-1].end)
    room = (lengths // _TICK + 1) * _TICK  # so that each recording starts on a tick
    offsets = np.cumsum(room) - room
    guessed, true = (
        spans._replace(start=spans.start + offsets[spans.recording], end=spans.end + offsets[spans.recording])
        for spans in sides
    )
    each = np.arange(len(truth))
    return guessed, true, list(labels), _Spans(offsets, offsets + lengths, each, each)


def _matches(found: _Spans, true: _Spans, overlap: float) -> int:
    """How many true events are the best fit of some found event, by at least `overlap`."""
    true = true.pick(np.argsort(true.start, kind="stable"))
    # Each found event is paired with the run of true events that can overlap it.
    first = np.maximum.accumulate(true.end).searchsorted(found.start, side="right")
    counts = np.maximum(true.start.searchsorted(found.end) - first, 0)
    ours = np.repeat(np.arange(len(counts)), counts)
    theirs = np.arange(counts.sum()) + np.repeat(first - (np.cumsum(counts) - counts), counts)
    a, b = found.pick(ours), true.pick(theirs)
    shared = np.minimum(a.end, b.end) - np.maximum(a.start, b.start)
    fit = shared / (np.maximum(a.end, b.end) - np.minimum(a.start, b.start))
    order = np.lexsort((-fit, ours))
    best = order[np.unique(ours[order], return_index=True)[1]]
    return len(np.unique(theirs[best][fit[best] >= overlap]))


def _percent(part: float, whole: float) -> float | None:
    return float(100 * part / whole) if whole else None


def _score(frame_accuracy: float | None, *, true: int, found: int, matched: int, count_error: float) -> Score:
    precision, recall, f1 = (
        _percent(matched, found),
        _percent(matched, true),
        _percent(2 * matched, found + true),
    )
    return Score(frame_accuracy, precision, recall, f1, true, found, matched, count_error)
