"""What is known of one recording: its events, who gave them, and which time was watched.

Readers, writers, teaching, scoring and summaries all use this record. Times are seconds from the first frame.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

Origin = Literal["person", "model"]
Status = Literal["", "accepted", "corrected", "added"]

VIDEO_END = math.inf  # the end of a span that runs to the end of a video whose length isn't known


@dataclass(frozen=True, slots=True)
class Event:
    """One occurrence of a behaviour. If `start == end`, it is a point event, such as a peck.

    Attributes:
        video: as the file of annotations names it.
        subject: who acted, or "" if subjects aren't told apart.
        origin: "model" for a guess that nobody has checked, and "person" for all else.
        status: what a person did in a review, or "" for a guess and for a mark that was made elsewhere.
        probability: how sure the model was. An accepted event may keep it.
        rater: the person who marked or checked the event, if known.
        cycles: how often a movement repeats within the event, if that was counted.
        model: the model that found the event.
        place: where the file has it, for messages: "line 7".
        extra: the cells of other columns that the reader was asked to keep.
    """

    video: str
    start: float
    end: float
    label: str
    subject: str = ""
    origin: Origin = "person"
    status: Status = ""
    probability: float | None = None
    rater: str = ""
    cycles: float | None = None
    model: str = ""
    place: str = field(default="", compare=False, repr=False)
    extra: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)

    def __post_init__(self) -> None:
        if not 0 <= self.start <= self.end:
            raise ValueError(f"an event needs 0 <= start <= end, got {self.start} and {self.end}")
        if self.status and self.origin == "model":
            raise ValueError(f"an event that is {self.status} has the origin 'person', not 'model'")

    @property
    def is_point(self) -> bool:
        return self.start == self.end

    @property
    def is_guess(self) -> bool:
        return self.origin == "model"


@dataclass(frozen=True, slots=True, order=True)
class Watched:
    """Time that a person watched: whatever isn't marked in it didn't happen.

    Attributes:
        subject: who was watched, or "" for everyone.
        status: "watched" if the person said so; "deleted" for the time of an event that they rejected;
            "assumed" for the margin around a mark, which `overlay` writes down where it would be lost.
        label: of the rejected event. Events of other labels are left alone by it, unless this is "".
    """

    start: float = 0.0
    end: float = VIDEO_END
    subject: str = ""
    status: Literal["watched", "deleted", "assumed"] = "watched"
    label: str = ""
    rater: str = ""


@dataclass(frozen=True, slots=True, order=True)
class Unreadable:
    """Time that a model couldn't watch, and why. `subject` is "" if that holds for everyone."""

    start: float = 0.0
    end: float = VIDEO_END
    cause: str = ""
    subject: str = ""


@dataclass(frozen=True)
class Record:
    """All that is known of one recording. Its sequences become sorted tuples, so their order doesn't matter.

    Attributes:
        events: people's marks and a model's guesses. They may overlap.
        watched: the time that a person watched, besides that of their own marks.
        unreadable: the time that a model couldn't watch.
        duration: of the video, if known.
        model: the model that went through all the readable time, or "" if none did.
        subjects: everyone in the recording. Give those with no event; the others are added.
        size: of the video's file in bytes, if known. It tells this video from another of the same name.
    """

    video: str
    events: Sequence[Event] = ()
    watched: Sequence[Watched] = ()
    unreadable: Sequence[Unreadable] = ()
    duration: float | None = None
    model: str = ""
    subjects: Sequence[str] = ()
    size: int | None = None

    def __post_init__(self) -> None:
        named = {one.subject for group in (self.events, self.watched, self.unreadable) for one in group}
        object.__setattr__(self, "events", tuple(sorted(self.events, key=_in_order)))
        object.__setattr__(self, "watched", tuple(sorted(set(self.watched))))
        object.__setattr__(self, "unreadable", tuple(sorted(set(self.unreadable))))
        object.__setattr__(self, "subjects", tuple(sorted(named.union(self.subjects) - {""})))

    @property
    def marks(self) -> list[Event]:
        """The events that a person marked or checked."""
        return [event for event in self.events if event.origin == "person"]

    @property
    def guesses(self) -> list[Event]:
        """The events that a model found, and nobody has checked."""
        return [event for event in self.events if event.origin == "model"]

    @property
    def seen_by_person(self) -> bool:
        """Whether a person has marked or watched anything in the recording."""
        return bool(self.watched) or any(event.origin == "person" for event in self.events)

    @property
    def says_watched(self) -> bool:
        """Whether the record states which time was watched, so that nothing has to be assumed."""
        return any(span.status == "watched" for span in self.watched)

    @property
    def leaves_watched_open(self) -> bool:
        """Whether a person made marks of their own, and didn't say which time they watched."""
        return not self.says_watched and any(not mark.status for mark in self.marks)

    @property
    def lanes(self) -> list[str]:
        """The subjects, after "" if there are none or if some event has none."""
        return [
            *[""] * (not self.subjects or any(not event.subject for event in self.events)),
            *self.subjects,
        ]

    @property
    def last_time(self) -> float:
        """The video's length or, if that isn't known, the last time that something is said of."""
        spans = [(one.start, one.end) for one in self.watched if one.status != "assumed"]
        spans += [(one.start, one.end) for group in (self.events, self.unreadable) for one in group]
        return self.duration or max((start if end == VIDEO_END else end for start, end in spans), default=0.0)

    def renamed(self, video: str) -> "Record":
        """The same record, under another name of its video."""
        if video == self.video:
            return self
        return replace(self, video=video, events=[replace(event, video=video) for event in self.events])


def _in_order(event: Event) -> tuple[float, float, str, str, str, str, str]:
    return event.start, event.end, event.label, event.subject, event.origin, event.rater, event.status
