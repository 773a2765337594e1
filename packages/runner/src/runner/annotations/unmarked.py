"""The one rule for unmarked time: it is background if a person watched it, and unknown if not.

A person watched what the record says they did, and the time of each event that they marked or checked. Where
a record doesn't say, each of their own marks also vouches for the `MARGIN` on either side. Guesses vouch for
nothing.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from runner.annotations.intervals import Interval, difference, intersection, outside, total, union
from runner.annotations.record import VIDEO_END, Event, Record, Watched

Unmarked = Literal["skip", "background"]

MARGIN = 30.0  # seconds; someone who marks an event has seen what came just before and after it
DELETED_POINT = 0.3  # seconds on either side of a deleted point event, in which it is known not to happen


@dataclass(frozen=True)
class TimeSplit:
    """A recording's readable time in three parts, each a sorted list of (start, end).

    Attributes:
        marks: the people's events that make up `action`, and their point events.
        action: the time of those events.
        background: time in which none of them happens.
        unknown: the rest. It ends at `VIDEO_END` if the record lacks its duration.
        spot_checks: (start, end, label) of the time that is known only from reviewing an event of that label.
    """

    marks: list[Event]
    action: list[Interval]
    background: list[Interval]
    unknown: list[Interval]
    spot_checks: list[tuple[float, float, str]]

    @property
    def watched(self) -> list[Interval]:
        """Action and background together."""
        return union([*self.action, *self.background])

    @property
    def seconds(self) -> tuple[float, float, float]:
        """How long the action, the background and the unknown time are."""
        return total(self.action), total(self.background), total(self.unknown)


def split_time(
    record: Record,
    *,
    subject: str | None = None,
    unmarked: Unmarked | None = None,
    only: Collection[str] = (),
    ignore: Collection[str] = (),
) -> TimeSplit:
    """Which of a recording's time shows an action, which shows none, and which is unknown.

    Args:
        subject: whose time to split. None takes all subjects together.
        unmarked: overrules the record. With "background", all of a recording that a person has worked on was
            watched. With "skip", only the time of their marks and of the events that they deleted was.
        only: the labels that are actions, if not all. The time of the others is background.
        ignore: labels whose time is unknown, unless an action covers it.
    """
    marks = [event for event in record.marks if subject in (None, event.subject)]
    if unmarked == "background":
        spans = [Watched()] * record.seen_by_person
    elif unmarked == "skip":
        spans = [span for span in record.watched if span.status == "deleted"]
    else:
        spans = [*record.watched, *margins(record)]
    spans = [span for span in spans if subject is None or span.subject in ("", subject)]
    for_any = union(
        [_time_of(span) for span in spans if not span.label]
        + [(event.start, event.end) for event in marks if not event.status]
    )
    reviewed = [(*_time_of(span), span.label) for span in spans if span.label]
    reviewed += [(event.start, event.end, event.label) for event in marks if event.status]
    watched = union([*for_any, *(one[:2] for one in reviewed)])
    kept = [event for event in marks if event.label not in ignore and (not only or event.label in only)]
    ignored = union((event.start, event.end) for event in marks if event.label in ignore)
    readable = readable_time(record, subject)
    action = intersection(union((event.start, event.end) for event in kept), readable)
    background = difference(intersection(watched, readable), union([*action, *ignored]))
    unknown = difference(readable, union([*action, *background]))
    spot_checks = [(*span, label) for start, end, label in reviewed for span in outside(start, end, for_any)]
    return TimeSplit(kept, action, background, unknown, sorted(spot_checks))


def _time_of(span: Watched) -> Interval:
    if span.status == "deleted" and span.start == span.end:
        return round(span.start - DELETED_POINT, 6), round(span.end + DELETED_POINT, 6)
    return span.start, span.end


def readable_time(record: Record, subject: str | None = None) -> list[Interval]:
    """The whole recording, less what couldn't be read: for one subject, or with None for the picture."""
    lost = union((one.start, one.end) for one in record.unreadable if one.subject in ("", subject))
    return difference([(0.0, VIDEO_END if record.duration is None else record.duration)], lost)


def margins(record: Record) -> list[Watched]:
    """The time around a person's own marks, for each subject. There is none if the record says what was
    watched, and none around reviewed events, since a review jumps from one event to the next."""
    around: dict[str, list[Interval]] = {}
    for event in () if record.says_watched else record.marks:
        if not event.status:
            span = max(round(event.start - MARGIN, 6), 0.0), round(event.end + MARGIN, 6)
            around.setdefault(event.subject, []).append(span)
    return [Watched(*span, subject, "assumed") for subject, spans in around.items() for span in union(spans)]
