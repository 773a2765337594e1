"""How often each video shows each action."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from runner.annotations.intervals import total, union
from runner.datasets.clips import grouped
from runner.prediction.records import Count, Segment


def count_events(
    segments: Iterable[Segment],
    classes: Sequence[str] = (),
    videos: Sequence[str] = (),
    subjects: Sequence[str] = (),
) -> list[Count]:
    """The number of events and their total time, for each video, subject and label.

    Each of `classes`, `videos` and `subjects` gets its rows even where it has no event. A video that can't be
    opened gets none, since its count isn't 0, but unknown.
    """
    by_video: dict[str, list[Segment]] = {video: [] for video in videos}
    by_video |= grouped(segments, lambda segment: segment.video)
    return [
        count
        for video, own in by_video.items()
        if all(segment.end is not None for segment in own)
        for subject in _subjects(own, subjects)
        for count in _counts(video, subject, own, classes)
    ]


def _subjects(segments: Sequence[Segment], given: Sequence[str]) -> list[str]:
    """Unreadable time with no subject is everyone's, and so names nobody."""
    found = {segment.subject for segment in segments if segment.subject or segment.label}
    return sorted(found.union(given)) or [""]


def _counts(video: str, subject: str, segments: Sequence[Segment], classes: Sequence[str]) -> list[Count]:
    lengths: dict[str, list[float]] = defaultdict(list, {label: [] for label in classes})
    lost = []
    for segment in segments:
        start, end = segment.start or 0, segment.end or 0
        if segment.label is None and segment.subject in ("", subject):
            lost.append((start, end))
        elif segment.label is not None and segment.subject == subject:
            lengths[segment.label].append(end - start)
    unwatched = round(total(union(lost)), 3)
    return [
        Count(video, label, len(own), round(sum(own), 3), subject, unwatched)
        for label, own in lengths.items()
    ]
