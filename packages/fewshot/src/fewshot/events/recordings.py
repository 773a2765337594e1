"""A recording to learn from, and what is known of each of its steps."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewshot.events.windows import Mark, Span, Windows
from fewshot.features import AnyFeatures

Flags = NDArray[np.bool_]
ReadSteps = Callable[[int, int], AnyFeatures]  # (first step, stop step) -> features with a row for each


@dataclass(frozen=True)
class Recording:
    """A recording, and what is known of it. Times are in seconds.

    Attributes:
        events: (start, end, label). They may overlap, and one that ends where it starts is a point event.
            A trimmed clip has one event, from 0 to its duration.
        background: spans that someone has checked to show none of the actions.
        guesses: events that nobody has checked. Their time is neither an action nor background.
        watched: the spans in which someone looked for events; None is the whole recording. Their unmarked
            time is background, and other unmarked time is not learned from.
        gaps: spans that have no features.
        features: a row for each step from time 0, or a function that reads the rows from one step up to
            another. It is asked for a bounded sample, and never for a step in a gap.
        name: tells it from other recordings.
        source: such as who acts in it. Recordings of one source are held out together.
        spot_checks: (start, end, label), where someone looked only for that label, as when they accepted or
            deleted a guess. That time says nothing of the labels that can go on beside it.
    """

    duration: float
    events: Sequence[Mark]
    background: Sequence[Span] = ()
    guesses: Sequence[Mark] = ()
    watched: Sequence[Span] | None = None
    gaps: Sequence[Span] = ()
    features: AnyFeatures | ReadSteps | None = field(default=None, repr=False, compare=False)
    name: str = ""
    source: Hashable = None
    spot_checks: Sequence[Mark] = ()

    def __post_init__(self) -> None:
        if not 0 < self.duration < math.inf:
            raise ValueError(f"a recording's duration must be a positive number, got {self.duration}")
        marked: list[Span] = [(mark[0], mark[1]) for mark in (*self.events, *self.guesses, *self.spot_checks)]
        for span in (*marked, *self.background, *(self.watched or ()), *self.gaps):
            if not -math.inf < span[0] <= span[1] < math.inf:
                raise ValueError(f"a span must be finite, and not end before it starts, got {span}")

    @property
    def is_trimmed(self) -> bool:
        """Whether it is a clip that shows one action, from end to end."""
        return len(self.events) == 1 and tuple(self.events[0][:2]) == (0, self.duration)


class Knowledge(NamedTuple):
    """What is known of each step of a recording."""

    readable: Flags  # it has features
    known: Flags  # and it is marked or watched, so it can be learned from
    checked: Flags  # someone has said that it is background, and not merely left it unmarked
    spot_checks: dict[str, Flags]  # someone looked at it only for this label


class StepMark(NamedTuple):
    """An event, on the scale of `Windows.in_steps`."""

    start: float
    end: float
    label: str

    @property
    def steps(self) -> range:
        """The steps whose middles it holds."""
        return range(math.ceil(self.start - 0.5), math.ceil(self.end - 0.5))


def knowledge_of(recording: Recording, marks: Sequence[StepMark], windows: Windows) -> Knowledge:
    """`marks` are the recording's events, in steps."""
    count = windows.count(recording.duration)

    def during(spans: Iterable[Sequence[float]]) -> Flags:
        return covered(windows.in_steps([span[:2] for span in spans]), count)

    reach = max(windows.length - windows.step, 0.98 * windows.step) / 2  # a window that touches a gap is lost
    readable = ~during((start - reach, end + reach) for start, end in recording.gaps)
    watched = np.ones(count, bool) if recording.watched is None else during(recording.watched)
    checked = during(recording.background)
    watched &= ~during(guess[:2] for guess in recording.guesses)
    known = readable & (watched | checked | covered([mark[:2] for mark in marks], count))
    spot_checks = {
        label: during(one[:2] for one in recording.spot_checks if one[2] == label)
        for label in {one[2] for one in recording.spot_checks}
    }
    # Whoever watched a recording and marked nothing has said that nothing happens.
    return Knowledge(readable, known, checked if marks else known, spot_checks)


def covered(spans: Sequence[tuple[float, float]] | NDArray[Any], count: int) -> Flags:
    """Which of `count` steps have their middle in one of `spans`, which are in steps."""
    if not len(spans):
        return np.zeros(count, bool)
    firsts, stops = np.ceil(np.transpose(spans) - 0.5).clip(0, count).astype(np.intp)
    changes = np.bincount(firsts, minlength=count + 1) - np.bincount(stops, minlength=count + 1)
    return changes.cumsum()[:-1] > 0


def runs(flags: Flags) -> list[list[int]]:
    """The first step and the stop of each run of True: [F, T, T, F, T] -> [[1, 3], [4, 5]]."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).tolist()
