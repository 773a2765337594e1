"""Whose events a recording holds, and which of its time a model or a person has scored."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from runner.annotations.intervals import Interval, difference, intersection, union
from runner.annotations.overlaying import without_overruled
from runner.annotations.record import Event, Record
from runner.annotations.unmarked import Unmarked, readable_time, split_time


@dataclass(frozen=True)
class Coverage:
    """One subject in one video. Its times are sorted lists of (start, end), which may end at `VIDEO_END`."""

    record: Record
    subject: str
    events: list[Event]  # people's marks, and the guesses that no person has overruled
    scored: list[Interval]  # by a model or by a person
    checked: list[Interval]  # by a person
    unreadable: list[Interval]  # and not watched by a person either


def coverages(record: Record, unmarked: Unmarked | None = None) -> Iterator[Coverage]:
    """Each subject of a recording. For `unmarked`, see `split_time`."""
    record = without_overruled(_with_one_subject(record))
    by_model = bool(record.model or record.guesses)
    for subject in record.lanes:
        # A person may well watch what a model couldn't read.
        person = replace(record, unreadable=())
        if by_model and not unmarked:  # the margin around a mark is nobody's check of the guesses in it
            said = [
                (one.start, one.end)
                for one in record.watched
                if one.status != "assumed" and one.subject in ("", subject)
            ]
            marked = split_time(person, subject=subject, unmarked="skip").watched
            checked = intersection(union([*said, *marked]), readable_time(person))
        else:
            checked = split_time(person, subject=subject, unmarked=unmarked).watched
        readable = readable_time(record, subject)
        yield Coverage(
            record,
            subject,
            [event for event in record.events if event.subject == subject],
            union([*checked, *readable * by_model]),
            checked,
            difference(readable_time(person), union([*readable, *checked])),
        )


def _with_one_subject(record: Record) -> Record:
    """Where people name the video's only subject and the model doesn't, or the other way round, both do."""
    marked = {event.subject for event in record.marks if not event.status}
    guessed = {event.subject for event in record.events if event.is_guess or event.status}
    if len(record.subjects) != 1 or len(marked) > 1 or len(guessed) > 1 or "" not in marked | guessed:
        return record
    return replace(record, events=[replace(event, subject=record.subjects[0]) for event in record.events])
