"""What to learn from marked recordings: which windows to look at, and the states that each one shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from fewshot.events.decoding import PHASES, Floats, transition_matrix
from fewshot.events.scores import labels_every_second
from fewshot.events.windows import Mark, Span, Windows

CONTEXT = 2  # a window is seen beside the change from this many steps before it to this many after
MOST_WINDOWS = 2000  # the fit takes their cube; past this, long stretches are thinned
# People often mark a part of a recording alone, so unmarked time is background only this near to the marks.
_MARGIN = 30.0  # seconds
_MIDDLE = np.linspace(-0.3, 0.3, 5)  # the instants that label a window, in steps from its middle


@dataclass(frozen=True)
class Recording:
    """A recording, and what is known of it. Times are in seconds."""

    duration: float
    events: Sequence[Mark]
    background: Sequence[Span] = ()  # known to show none of the actions
    guesses: Sequence[Mark] = ()  # that nobody has checked: their time is neither an action nor background

    @property
    def is_trimmed(self) -> bool:
        """Whether it is a clip that shows one action, from end to end."""
        return [mark[:2] for mark in self.events] == [(0, self.duration)]

    @property
    def marked(self) -> Span:
        """The part that someone has evidently watched: the marks, and a margin around them."""
        spans = [*(mark[:2] for mark in self.events), *self.background] or [(0, self.duration)]
        first, last = min(start for start, _ in spans), max(end for _, end in spans)
        return max(first - _MARGIN, 0), min(last + _MARGIN, self.duration)


@dataclass(frozen=True)
class Lessons:
    """The examples for a regression. Each is a window, with the windows before and after it."""

    windows: list[tuple[int, Span]]  # those whose features are needed: a recording's number, and a span of it
    rows: NDArray[np.intp]  # (examples, 3): the positions in `windows` of before, own and after
    targets: Floats  # (examples, states), each row summing to 1
    assumed: NDArray[np.bool_]  # (examples,): background only because nothing is marked there
    transitions: Floats


def marks_everything(recordings: Sequence[Recording]) -> bool:
    """Whether every second is labelled, as opposed to only the actions of interest."""
    long = (recording for recording in recordings if not recording.is_trimmed)
    return labels_every_second({str(n): [*one.events, *one.guesses] for n, one in enumerate(long)})


def from_recordings(recordings: Sequence[Recording], classes: Sequence[str], windows: Windows) -> Lessons:
    """Every window whose middle is marked, or is background."""
    assume_background = not marks_everything(recordings)
    spans = [windows.spans(recording.duration) for recording in recordings]
    found = [
        _label_windows(recording, np.mean(own, axis=1), classes, windows.step, assume_background)
        for recording, own in zip(recordings, spans, strict=True)
    ]
    targets, assumed = (np.concatenate(column) for column in zip(*found, strict=True))
    counts = np.array([len(own) for own in spans])
    last = np.repeat(counts.cumsum() - 1, counts)
    first = last + 1 - np.repeat(counts, counts)

    chosen = _thinned(targets)
    around = (chosen[:, None] + [-CONTEXT, 0, CONTEXT]).clip(first[chosen, None], last[chosen, None])
    needed, rows = np.unique(around, return_inverse=True)
    every = [(number, span) for number, own in enumerate(spans) for span in own]
    return Lessons(
        windows=[every[index] for index in needed],
        rows=rows.reshape(around.shape),
        targets=targets[chosen],
        assumed=assumed[chosen],
        transitions=_transitions(
            recordings, classes, windows.step, has_background=bool(targets[:, -1].any())
        ),
    )


def _label_windows(
    recording: Recording, middles: Floats, classes: Sequence[str], step: float, assume_background: bool
) -> tuple[Floats, NDArray[np.bool_]]:
    """Each window's targets, which are 0 where nothing is known, and whether they are assumed."""
    instants = (middles[:, None] + step * _MIDDLE).ravel()
    votes = np.zeros((len(instants), PHASES * len(classes) + 1))

    def during(start: float, end: float) -> NDArray[np.intp]:
        return np.arange(*instants.searchsorted([start, end]))

    for start, end, label in recording.events:
        inside = during(start, end)
        if not len(inside):  # too brief, or too near an end of the recording, to meet a middle
            inside = np.abs(instants - (start + end) / 2).argmin(axis=0, keepdims=True)
        phases = (PHASES * (instants[inside] - start) / (end - start)).astype(int).clip(0, PHASES - 1)
        votes[inside, PHASES * classes.index(label) + phases] += 1
    is_free = votes.sum(axis=1) == 0
    for span in recording.background:
        votes[during(*span), -1] = is_free[during(*span)]
    is_unmarked = np.zeros(len(instants), bool)
    is_unmarked[during(*recording.marked)] = assume_background and not recording.is_trimmed
    is_unmarked &= votes.sum(axis=1) == 0
    for start, end, _ in recording.guesses:
        is_unmarked[during(start, end)] = False
    votes[is_unmarked, -1] = 1
    votes = votes.reshape(len(middles), len(_MIDDLE), -1).sum(axis=1)
    assumed = is_unmarked.reshape(len(middles), -1).min(axis=1)
    return votes / np.maximum(votes.sum(axis=1, keepdims=True), 1), assumed


def _thinned(targets: Floats) -> NDArray[np.intp]:
    """The labelled windows. If they are too many, the commonest states keep an even spread of theirs."""
    states = np.where(targets.any(axis=1), targets.argmax(axis=1), -1)
    members = [np.flatnonzero(states == state) for state in range(targets.shape[1])]
    shares = np.array([1] * (len(members) - 1) + [2 * PHASES])  # the background varies most
    sizes, limits = np.array([len(own) for own in members]), np.arange(1, MOST_WINDOWS + 1)[:, None] * shares
    kept = np.minimum(sizes, limits)
    counts = kept[max(kept.sum(axis=1).searchsorted(MOST_WINDOWS, side="right") - 1, 0)]
    spread = [
        own[np.arange(count) * len(own) // max(count, 1)] for own, count in zip(members, counts, strict=True)
    ]
    return np.sort(np.concatenate(spread))


def _transitions(
    recordings: Sequence[Recording], classes: Sequence[str], step: float, *, has_background: bool
) -> Floats:
    """From how long the marked events last, and what follows them."""
    background = len(classes)
    lengths: list[list[float]] = [[] for _ in range(background + 1)]
    followed = []
    for recording in recordings:
        marks = sorted([*recording.events, *recording.guesses])
        events = set(recording.events)
        for start, end, label in recording.events:
            lengths[classes.index(label)].append(end - start)
        for earlier, later in pairwise(marks):
            if earlier in events and later in events:
                before, after, gap = classes.index(earlier[2]), classes.index(later[2]), later[0] - earlier[1]
                if has_background and gap > step:
                    lengths[background].append(gap)
                    followed += [(before, background), (background, after)]
                else:
                    followed.append((before, after))
    lengths[background] = lengths[background] or [_MARGIN if has_background else 0]
    return transition_matrix([fmean(own) / step for own in lengths], followed)
