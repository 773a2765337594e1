"""What teaching and prediction give."""

from collections.abc import Collection
from dataclasses import dataclass, field

from runner.annotations.record import VIDEO_END, Event, Record, Unreadable

UNKNOWN = "unknown"  # the label of a video that is like none of the classes
BACKGROUND = "background"  # of one that is like the watched time in which nothing was marked


def reserved_label(label: str, classes: Collection[str]) -> str:
    """`UNKNOWN` or `BACKGROUND`, in brackets if one of `classes` has that name."""
    while label in {name.casefold() for name in classes}:
        label = f"({label})"
    return label


@dataclass(frozen=True)
class Neighbour:
    """A support clip, and its cosine with the query."""

    video: str
    label: str
    similarity: float


@dataclass(frozen=True)
class Prediction:
    """The label of one video. A video that can't be read has an `error` and no label."""

    video: str
    model: str
    label: str | None = None  # `closest`, "unknown" or "background"
    probability: float | None = None  # of `closest`, given that the video shows one of the classes
    closest: str | None = None
    probabilities: dict[str, float] = field(default_factory=dict)
    nearest: list[Neighbour] = field(default_factory=list)
    error: str | None = None
    novelty: float | None = None  # above 1, the video is like none of the classes


@dataclass(frozen=True)
class Segment:
    """One row of a timeline, in seconds: an event, or with an `error` a stretch that couldn't be watched.

    A video that can't be opened at all has a segment with no times.
    """

    video: str
    model: str
    start: float | None = None
    end: float | None = None
    label: str | None = None
    probability: float | None = None  # that the event is of this class; for "unknown", of the closest class
    error: str | None = None
    subject: str = ""  # the region's or the animal's name, if there are several
    cycles: float | None = None  # how often the movement repeats, for a class such as walking
    origin: str = "model"  # or "person", for a correction that was kept

    @classmethod
    def of(cls, row: Event | Unreadable, video: str, model: str) -> "Segment":
        """The segment for an event or an unreadable span of a record."""
        if isinstance(row, Unreadable):
            start, end = (None, None) if row.end == VIDEO_END else (row.start, row.end)
            return cls(video, model, start, end, error=row.cause, subject=row.subject)
        return cls(
            video,
            model,
            row.start,
            row.end,
            row.label,
            row.probability,
            None,
            row.subject,
            row.cycles,
            row.origin,
        )


def segments_of(record: Record) -> list[Segment]:
    """A record's events and unreadable spans, in order of time."""
    rows: list[Event | Unreadable] = [*record.events, *record.unreadable]
    return [Segment.of(row, record.video, record.model) for row in sorted(rows, key=lambda row: row.start)]


@dataclass(frozen=True)
class Count:
    """How often one video shows one action, and for how long in all."""

    video: str
    label: str
    count: int
    seconds: float
    subject: str = ""
    unwatched: float = 0  # the seconds of the video that couldn't be watched, and so aren't counted


@dataclass(frozen=True)
class LeaveOneOutReport:
    """How a support set labels its own clips, when each one's source is left out."""

    accuracy: float | None  # in percent; None if no class has two sources
    clips: int  # that could be checked
    confusions: list[tuple[str, str, int]]  # the true class, the one it was taken for, how often
    unchecked: list[str]  # classes with a single source
    knows_sources: bool  # if not, each clip was taken to be its own, and cuts of one recording flatter it
    by_class: dict[str, float] = field(default_factory=dict)  # the accuracy of each class that was checked


@dataclass(frozen=True)
class ClassReport:
    """How well one class was learned."""

    label: str
    examples: int
    score: float | None  # in percent, on left-out sources; None if it couldn't be checked
    needs_more: bool  # it has few examples, or scores poorly, or couldn't be checked


@dataclass(frozen=True)
class Seconds:
    """How the time of the marked recordings was taken. Each subject's time counts on its own."""

    action: float
    background: float
    unknown: float  # nobody is known to have watched it, so it wasn't learned from
    unreadable: float = 0


@dataclass(frozen=True)
class Report:
    """How well a recogniser does on examples that were left out of its teaching."""

    measure: str  # of the scores: "event F1" for marked recordings, "accuracy" for trimmed clips
    score: float | None  # in percent; None if it can't be estimated from so few examples
    frame_accuracy: float | None  # for marked recordings
    classes: list[ClassReport]
    interval: tuple[float, float] | None = None  # the 95% interval of an event F1
    seconds: Seconds | None = None  # for marked recordings
