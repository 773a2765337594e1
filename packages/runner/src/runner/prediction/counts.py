"""How often each video shows each action."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from runner.prediction.records import Count, Segment


def count_events(
    segments: Iterable[Segment], classes: Sequence[str] = (), videos: Sequence[str] = ()
) -> list[Count]:
    """The number of events and their total time, for each video and label.

    Each of `classes` gets a row even where it never occurs, and so does each of `videos`, unless it can't be
    read.
    """
    segments = list(segments)
    lengths: dict[str, dict[str, list[float]]] = {
        video: defaultdict(list, {label: [] for label in classes})
        for video in (*videos, *(segment.video for segment in segments))
    }
    for segment in segments:
        if segment.start is None or segment.end is None:
            lengths.pop(segment.video, None)
        elif segment.label is not None:
            lengths[segment.video][segment.label].append(segment.end - segment.start)
    return [
        Count(video, label, len(own), round(sum(own), 3))
        for video, by_label in lengths.items()
        for label, own in by_label.items()
    ]
