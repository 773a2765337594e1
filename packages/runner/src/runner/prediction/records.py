"""What prediction gives."""

from collections.abc import Collection
from dataclasses import dataclass, field

UNKNOWN = "unknown"


def unknown_label(classes: Collection[str]) -> str:
    """The label of a video like none of `classes`: "unknown", in brackets if a class has that name."""
    label = UNKNOWN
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
    label: str | None = None  # `closest`, or "unknown" for a video like none of the classes
    probability: float | None = None  # of `closest`, given that the video shows one of the classes
    closest: str | None = None
    probabilities: dict[str, float] = field(default_factory=dict)
    nearest: list[Neighbour] = field(default_factory=list)
    error: str | None = None
    novelty: float | None = None  # above 1, the video is like none of the classes


@dataclass(frozen=True)
class Segment:
    """An event in a long video, in seconds. One with an `error` stands for a part that can't be read."""

    video: str
    model: str
    start: float | None = None
    end: float | None = None
    label: str | None = None
    probability: float | None = None  # that the event is of this class; for "unknown", of the closest class
    error: str | None = None


@dataclass(frozen=True)
class Count:
    """How often one video shows one action, and for how long in all."""

    video: str
    label: str
    count: int
    seconds: float


@dataclass(frozen=True)
class Trust:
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
class Report:
    """How well a recogniser does on the sources that it was taught from, each left out in turn."""

    measure: str  # of the scores: "event F1" for marked recordings, "accuracy" for trimmed clips
    score: float | None  # in percent; None if there is a single source
    frame_accuracy: float | None  # for marked recordings
    classes: list[ClassReport]
