"""What prediction gives."""

from dataclasses import dataclass, field

UNKNOWN = "unknown"


@dataclass(frozen=True)
class Neighbour:
    """A support clip, and its cosine with the query."""

    video: str
    label: str
    similarity: float


@dataclass(frozen=True)
class Prediction:
    """A video that can't be read has an `error` and no label."""

    video: str
    model: str
    label: str | None = None  # `closest`, or "unknown" for a video like none of the classes
    probability: float | None = None  # of `closest`, given that the video shows one of the classes
    closest: str | None = None
    probabilities: dict[str, float] = field(default_factory=dict)
    nearest: list[Neighbour] = field(default_factory=list)
    error: str | None = None


@dataclass(frozen=True)
class Segment:
    """A stretch of a long video, in seconds. One with an `error` stands for the part that can't be read."""

    video: str
    model: str
    start: float | None = None
    end: float | None = None
    label: str | None = None
    probability: float | None = None
    error: str | None = None


@dataclass(frozen=True)
class Trust:
    """How a support set labels its own clips, when each one's source is left out."""

    accuracy: float | None  # in percent; None if no class has two sources
    clips: int  # that could be checked
    confusions: list[tuple[str, str, int]]  # the true class, the one it was taken for, how often
    unchecked: list[str]  # classes with a single source
    knows_sources: bool  # if not, each clip was taken to be its own, and cuts of one recording flatter it
