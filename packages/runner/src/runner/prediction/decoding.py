"""From the scores of a stream's steps to events, for each subject, in flat memory."""

import math
from typing import NamedTuple

from torch import Tensor

import fewshot
from fewshot.events.detector import EventDetector
from fewshot.events.finder import Finder
from fewshot.events.scores import DOUBTFUL
from runner.annotations.record import Event, Record, Unreadable
from runner.models.streaming import Chunk, Gap


class Scores(NamedTuple):
    """`EventDetector.score` of one subject's steps from `start` to `end` seconds."""

    subject: str
    start: float
    end: float
    scores: Tensor


def scored(detector: EventDetector, item: Chunk | Gap) -> Scores | Gap:
    """A chunk's scores, which are far smaller than its features. A gap stays as it is."""
    return item if isinstance(item, Gap) else Scores(*item[:3], detector.score(item.features))


class EventDecoder:
    """Takes each subject's scores and gaps in order of time, and gives events. None spans a gap.

    Args:
        unknown: the label of events that are too improbable to count as their class, if they are to get one.
        lag: for live use, the seconds after its end at which an event is given.
    """

    def __init__(
        self, detector: EventDetector, video: str, model: str, unknown: str | None, lag: float | None = None
    ) -> None:
        self._detector, self._video, self._model, self._lag = detector, video, model, lag
        self._unknown = unknown
        self._finders: dict[str, Finder] = {}
        self._reached: dict[str, float] = {}

    def push(self, item: Scores | Gap) -> list[Event | Unreadable]:
        """The events that `item` settles and, if it is a gap, the gap."""
        subject = item.subject
        rows: list[Event | Unreadable] = []
        if isinstance(item, Gap):
            rows += [*self._finish(subject), unreadable(item)]
        else:
            if subject not in self._finders:
                first_step = round(item.start / self._detector.windows.step)
                self._finders[subject] = self._detector.start(first_step, self._lag)
            rows += self._events(self._finders[subject].push_scores(item.scores), subject)
        self._reached[subject] = item.end
        return rows

    def finish(self) -> list[Event]:
        """The remaining events."""
        return [event for subject in list(self._finders) for event in self._finish(subject)]

    def record(self, rows: list[Event | Unreadable]) -> Record:
        """The video's record, from all that `push` and `finish` gave."""
        return record_of(
            self._video, self._model, rows, max(self._reached.values(), default=0), list(self._reached)
        )

    def _finish(self, subject: str) -> list[Event]:
        finder = self._finders.pop(subject, None)
        return self._events(finder.finish(self._reached[subject]), subject) if finder else []

    def _events(self, found: list[fewshot.Event], subject: str) -> list[Event]:
        if self._unknown:
            found = [
                one._replace(label=self._unknown) if one.probability < DOUBTFUL else one for one in found
            ]
        return [guess(event, self._video, self._model, subject) for event in found]


def guess(event: fewshot.Event, video: str, model: str, subject: str) -> Event:
    """A detector's event as a record's."""
    start, end, label, probability = event
    return Event(
        video, _ms(start), _ms(end), label, subject, "model", probability=round(probability, 4), model=model
    )


def unreadable(gap: Gap) -> Unreadable:
    """A stream's gap as a record's."""
    return Unreadable(_ms(gap.start), _ms(gap.end), gap.cause, gap.subject)


def record_of(
    video: str, model: str, rows: list[Event | Unreadable], duration: float, subjects: list[str]
) -> Record:
    """A record of these rows, in which a subject's touching gaps with one cause are one."""
    gaps: list[Unreadable] = []
    for gap in sorted(
        (row for row in rows if isinstance(row, Unreadable)), key=lambda gap: (gap.subject, gap)
    ):
        if gaps and (gaps[-1].end, gaps[-1].cause, gaps[-1].subject) == (gap.start, gap.cause, gap.subject):
            gap = Unreadable(gaps.pop().start, gap.end, gap.cause, gap.subject)
        gaps.append(gap)
    events = [row for row in rows if isinstance(row, Event)]
    return Record(video, events, unreadable=gaps, duration=round(duration, 6), model=model, subjects=subjects)


def _ms(seconds: float) -> float:
    """Rounded down to a millisecond, so that no event ends after its video."""
    return math.floor(1000 * seconds + 1e-6) / 1000
