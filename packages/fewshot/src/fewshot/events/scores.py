"""How well the events found in long recordings agree with the true ones. Needs NumPy, and no torch."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from fewshot.events.matching import Integers, match_points, match_ranges
from fewshot.events.time_axis import SECOND, TICK, Events, Spans, end_to_end

Unmarked = Literal["skip", "background"]
# An event that is less probable is better not counted. Counting one raises F1 if its chance is above F1 / 2.
DOUBTFUL = 0.4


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


@dataclass(frozen=True, eq=False)
class Tally:
    """One class's figures for each of R recordings, from which other statistics can be worked out."""

    counts: Integers  # (R, 2): the true and the found events
    ticks: Integers  # (R, 2, 2): the counted ticks, by whether they truly show the class, and are found to
    onsets: NDArray[np.float64]  # (P,): for each matched pair, the found start less the true one, in seconds
    onset_recordings: Integers  # (P,): the recording of each pair


@dataclass(frozen=True)
class EventScores:
    """What `score_events` returns."""

    overall: Score
    classes: dict[str, Score]
    overlap: float
    unmarked: str  # what was done with time that the truth doesn't mark
    seconds: float  # that were counted
    uncounted: int  # found events that lie outside that time, and so are neither right nor wrong
    tallies: dict[str, Tally] = field(default_factory=dict, compare=False, repr=False)
    # (N, 4): a recording, a number for the true set of labels, one for the found set, and the ticks with both
    confusion: Integers = field(default_factory=lambda: np.zeros((0, 4), np.int64), compare=False, repr=False)


def score_events(
    found: Events,
    truth: Events,
    *,
    overlap: float = 0.25,
    tolerance: float = 1.0,
    unmarked: Unmarked | None = None,
    ignore: Collection[str] = (),
    only: Collection[str] | None = None,
    background: Mapping[str, Iterable[tuple[float, float]]] | None = None,
) -> EventScores:
    """Frame accuracy in ticks of 0.1 s, the segmental F1 of Lea et al. (2017), and count errors.

    A found event is matched if its intersection over union with the true event of its class that it fits best
    is at least `overlap`, and no other has matched that one. Events that touch stay separate events. A point
    event, whose start is its end, is matched with an event that starts within `tolerance` seconds. A tick is
    right if it has found labels and all of them are true, or if neither side labels it.

    What is counted depends on the truth alone. Ticks are counted up to the last time that `truth` or
    `background` gives, so give a recording's length there if you know it.

    Args:
        found, truth: for each recording, its events as (start, end, label), in seconds. Every recording of
            `found` must be in `truth`, if only with no events.
        unmarked: with "background", the default, an event found in unmarked time is false. "skip" counts only
            the time that `truth` labels, and that of `background`.
        ignore: labels whose true time isn't counted, and whose found events are dropped.
        only: the classes to score. Time with any other label is counted, as background.
        background: for recordings of `truth`, the (start, end) of time that was watched, so that whatever
            isn't marked in it didn't happen. An end may be `math.inf`.
    """
    if not 0 < overlap <= 1:
        raise ValueError(f"overlap must be above 0 and at most 1, got {overlap}")
    if not 0 <= tolerance < math.inf:
        raise ValueError(f"tolerance must be 0 or more seconds, got {tolerance}")
    if (unmarked := unmarked or "background") not in ("skip", "background"):
        raise ValueError(f"unmarked must be 'skip' or 'background', got {unmarked!r}")
    if strangers := [name for name in (*found, *(background or ())) if name not in truth]:
        raise ValueError(f"truth lacks the recording {strangers[0]!r}")
    everything = [(0, math.inf)] * (unmarked == "background")
    spans = {
        name: [(*span, "") for span in (*everything, *(background or {}).get(name, ()))] for name in truth
    }
    reach = round(tolerance * SECOND)
    guessed, true, watched, stated, labels = end_to_end(found, truth, spans, list(truth), gap=reach)

    # Time is cut at every boundary, into pieces within which nothing changes.
    cuts = np.unique(
        np.concatenate([[0], *(times for one in (guessed, true, watched, stated) for times in one[:2])])
    )
    ignored = np.isin(true.label, [index for index, label in enumerate(labels) if label in ignore])
    counted = true.pick(~ignored).covers(cuts) | (watched.covers(cuts) & ~true.pick(ignored).covers(cuts))
    clock = np.concatenate([[0], np.cumsum(np.diff(cuts) * counted)])  # counted time up to each cut
    timed = counted & stated.covers(cuts)
    ticks = np.diff((cuts + TICK // 2 - 1) // TICK) * timed  # a tick is where its middle is
    recording = stated.start.searchsorted(cuts[:-1], side="right") - 1  # of each piece
    rejected = watched.start[watched.is_point]  # point events that a reviewer deleted

    classes: dict[str, Score] = {}
    tallies: dict[str, Tally] = {}
    any_false = np.zeros(len(ticks), bool)
    sets = np.zeros(
        (2, len(ticks)), np.int64
    )  # a number for each piece's true labels, and for its found ones
    codes = np.random.default_rng(0).integers(1, 2**63, len(labels))  # whose sums all but surely differ
    uncounted = 0
    for label, index in sorted((label, index) for index, label in enumerate(labels)):
        if label in ignore or (only is not None and label not in only):
            continue
        ours, theirs = guessed.pick(guessed.label == index), true.pick(true.label == index)
        is_true, is_guessed = theirs.covers(cuts), ours.covers(cuts)
        any_false |= is_guessed & ~is_true
        sets += codes[index] * np.stack([is_true, is_guessed])
        # An event that only grazes the counted time has no tick there. One near a true point counts.
        seen = np.diff(ours.on(clock, cuts))[:, 0] >= np.minimum(ours.end - ours.start, TICK // 2)
        seen &= ~ours.is_point | np.append(counted, False)[cuts.searchsorted(ours.start)]
        seen |= _near(ours.start, np.concatenate([theirs.start[theirs.is_point], rejected]), reach)
        uncounted += int((~seen).sum())
        pairs = _pairs(ours := ours.pick(seen), theirs, clock, cuts, overlap, reach)
        cells = np.bincount(4 * recording + 2 * is_true + is_guessed, ticks, 4 * len(truth))
        tally = tallies[label] = Tally(
            counts=np.stack(
                [np.bincount(one.recording, minlength=len(truth)) for one in (theirs, ours)], axis=1
            ),
            ticks=cells.astype(np.int64).reshape(-1, 2, 2),
            onsets=(ours.start[pairs[:, 0]] - theirs.start[pairs[:, 1]]) / SECOND,
            onset_recordings=theirs.recording[pairs[:, 1]],
        )
        classes[label] = _score(
            _percent(tally.ticks[:, 1, 1].sum(), tally.ticks[:, 1].sum()),
            true=len(theirs.start),
            found=len(ours.start),
            matched=len(pairs),
            count_error=float(np.abs(np.diff(tally.counts)).mean()),
        )
    overall = _score(
        _percent(ticks @ (~any_false & ((sets[0] == 0) == (sets[1] == 0))), ticks.sum()),
        true=sum(score.true for score in classes.values()),
        found=sum(score.found for score in classes.values()),
        matched=sum(score.matched for score in classes.values()),
        count_error=sum(score.count_error for score in classes.values()),
    )
    seconds = float(np.diff(cuts) @ timed / SECOND)
    numbered = np.unique(sets, return_inverse=True)[1].reshape(sets.shape)
    confusion = np.stack([recording, *numbered, ticks], axis=1)[ticks > 0]
    return EventScores(overall, classes, overlap, unmarked, seconds, uncounted, tallies, confusion)


def _pairs(
    found: Spans, true: Spans, clock: Integers, cuts: Integers, overlap: float, reach: int
) -> Integers:
    """The matched (found, true) indices of one class. Ranges are compared by their counted time."""
    times = found.on(clock, cuts)
    ours, theirs = np.flatnonzero(times[:, 0] < times[:, 1]), np.flatnonzero(~true.is_point)
    matched = match_ranges(times[ours], true.on(clock, cuts)[theirs], overlap)
    pairs = np.stack([ours[matched[:, 0]], theirs[matched[:, 1]]], axis=1)
    # Then points with points, and last a point on one side with the start of a range on the other.
    for our_kind, their_kind in ((True, True), (False, True), (True, False)):
        ours = np.setdiff1d(np.flatnonzero(found.is_point == our_kind), pairs[:, 0])
        theirs = np.setdiff1d(np.flatnonzero(true.is_point == their_kind), pairs[:, 1])
        matched = match_points(found.start[ours], true.start[theirs], reach)
        pairs = np.concatenate([pairs, np.stack([ours[matched[:, 0]], theirs[matched[:, 1]]], axis=1)])
    return pairs


def _near(times: Integers, points: Integers, reach: int) -> NDArray[np.bool_]:
    """For each time, whether one of `points` is within `reach`."""
    points = np.sort(points)
    return points.searchsorted(times + reach, side="right") > points.searchsorted(times - reach)


def _percent(part: float, whole: float) -> float | None:
    return float(100 * part / whole) if whole else None


def _score(frame_accuracy: float | None, *, true: int, found: int, matched: int, count_error: float) -> Score:
    precision, recall, f1 = (
        _percent(matched, found),
        _percent(matched, true),
        _percent(2 * matched, found + true),
    )
    return Score(frame_accuracy, precision, recall, f1, true, found, matched, count_error)
