"""Which stretches a person should look at next. tuning/suggestions.py measures how much each choice helps."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from fewshot.events.scores import DOUBTFUL
from runner.annotations.intervals import Interval, inside, total, union
from runner.annotations.record import Event

UNSURE, MISSED = "unsure", "maybe missed"

_PER_LABEL = 5  # candidates of each kind that are kept from one video
_SHORTLIST = 20  # candidates that compete for each place in the list
_SURE = 0.98  # a guess with a higher probability would teach nothing
_FAINTEST = 0.02  # a stretch with a lower mean probability is no likely miss


@dataclass(frozen=True)
class Suggestion:
    """A stretch of one video that may show `label`. `probability` is the model's that it does."""

    video: int
    start: float
    end: float
    label: str
    subject: str
    probability: float
    reason: str = ""


def is_counted(guess: Event) -> bool:
    """Whether a guess is probable enough for the timeline and the table. Any other is only suggested."""
    return (guess.probability or 0) >= DOUBTFUL


def peaks(
    probabilities: NDArray[np.floating], step: float, length: float, avoid: Sequence[Interval] = ()
) -> Iterator[tuple[float, float, float]]:
    """The stretches of `length` seconds with the highest mean probability, best first: (start, end, mean).

    They overlap neither each other nor `avoid`. A `length` of 0 gives points.

    Args:
        probabilities: (steps,), of one class; NaN where the video can't be read.
        step: the seconds from one step to the next.
    """
    width = min(max(round(length / step), 1), len(probabilities))
    reach = max(width, round(1 / step))  # peaks that are under a second apart are one
    values = np.nan_to_num(probabilities, nan=-float(width)).astype(np.float64)
    sums = np.concatenate([[0], np.cumsum(values)])
    means = (sums[width:] - sums[:-width]) / width if width else np.empty(0)
    for start, end in avoid:
        means[max(int(start / step) - width + 1, 0) : int(np.ceil(min(end / step, len(means)))) + 1] = -1
    while len(means) and means[first := int(means.argmax())] > 0:
        start = round(first * step, 3)
        yield start, round((first + width) * step, 3) if length else start, float(means[first])
        means[max(first - reach + 1, 0) : first + reach] = -1


def candidates(
    video: int,
    guesses: Sequence[Event],
    probabilities: Mapping[str, NDArray[np.floating]],
    step: float,
    lengths: Mapping[str, float],
    known: Sequence[Interval],
) -> list[Suggestion]:
    """One video's least sure guesses, and its likeliest misses, outside the `known` time.

    Args:
        probabilities: for each subject, (steps, classes).
        lengths: each class's usual length in seconds, in the order of the classes.
    """
    found = []
    for column, (label, length) in enumerate(lengths.items()):
        own = [guess for guess in guesses if guess.label == label]
        unsure = (one for one in own if (one.probability or 0) < _SURE)
        unseen = (one for one in unsure if not total(inside(one.start, one.end + 1e-6, known)))
        for one in sorted(unseen, key=lambda one: abs((one.probability or 0) - 0.5))[:_PER_LABEL]:
            chance, reason = one.probability or 0, UNSURE if is_counted(one) else MISSED
            found.append(Suggestion(video, one.start, one.end, label, one.subject, chance, reason))
        for subject, table in probabilities.items():
            guessed = [(one.start - 1, one.end + 1) for one in own if one.subject == subject]
            best = peaks(table[:, column], step, length, union([*guessed, *known]))
            found += [
                Suggestion(video, start, end, label, subject, round(mean, 4), MISSED)
                for start, end, mean in islice(best, _PER_LABEL)
                if mean >= _FAINTEST
            ]
    return found


def worth(one: Suggestion, of_label: int, in_video: int) -> float:
    """What a look at a stretch should teach.

    It is more the nearer the probability is to a half, and less the more examples there are `of_label` and
    `in_video`.
    """
    doubt = 1 - abs(2 * one.probability - 1)
    return doubt / (1 + of_label) / (1 + in_video)


def ranked(
    found: Iterable[Suggestion],
    examples: Iterable[tuple[int, str]],
    count: int,
    measure: Callable[[Suggestion, int, int], float] = worth,
) -> list[Suggestion]:
    """The `count` most useful suggestions, in order. Each counts as an example for those after it.

    Args:
        examples: the video and the label of each mark.
    """
    examples = list(examples)
    videos, labels = Counter(video for video, _ in examples), Counter(label for _, label in examples)
    chosen: list[Suggestion] = []

    def value(one: Suggestion) -> float:
        return measure(one, labels[one.label], videos[one.video])

    left = sorted(found, key=value, reverse=True)[: _SHORTLIST * count]
    while left and len(chosen) < count:
        chosen.append(best := max(left, key=value))
        labels[best.label] += 1
        videos[best.video] += 1
        left = [one for one in left if not _is_same_place(one, best)]
    return chosen


def _is_same_place(one: Suggestion, other: Suggestion) -> bool:
    same_subject = (one.video, one.subject) == (other.video, other.subject)
    return same_subject and (one.start == other.start or (one.start < other.end and other.start < one.end))
