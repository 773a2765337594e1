"""The blind sample: random stretches that people score without the guesses, and no model learns from."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace

from runner.annotations.intervals import Interval, contains, inside, outside, total, union
from runner.annotations.record import Record, Watched

STRETCH = 60.0  # seconds, roughly: long enough to hold whole events, and short enough to finish in one go
COUNT = 10  # stretches in one draw
_SLACK = 0.5  # seconds of a stretch that may be left unwatched, since a mouse can't hit its ends exactly


def draw(
    durations: Mapping[int, float], taken: Mapping[int, Sequence[Interval]], rng: random.Random
) -> list[tuple[int, float, float]]:
    """Up to `COUNT` stretches, as (video, start, end), in which nothing is `taken`.

    Each video is cut into equal stretches, and each free stretch has the same chance.
    """
    free = []
    for video, duration in durations.items():
        parts = max(round(duration / STRETCH), 1)
        edges = [round(duration * part / parts, 3) for part in range(parts)] + [duration]
        stretches = zip(edges, edges[1:], strict=False)  # noqa: RUF007
        free += [(video, *one) for one in stretches if not inside(*one, taken.get(video, ()))]
    return sorted(rng.sample(free, min(COUNT, len(free))))


def scored(marks: Record, stretches: Sequence[Interval]) -> list[Interval]:
    """Those of the `stretches` that a person says they have watched whole."""
    watched = union(
        (one.start, one.end) for one in marks.watched if one.status == "watched" and not one.subject
    )
    return [stretch for stretch in stretches if total(outside(*stretch, watched)) <= _SLACK]


def within(record: Record, stretches: Sequence[Interval], *, watched: bool) -> Record:
    """The events of a record, cut to `stretches`. With `watched`, those are all that was watched."""
    time = union(stretches)
    events = [one for one in record.events if one.is_point and contains(time, one.start)]
    events += [
        replace(one, start=start, end=end)
        for one in record.events
        if not one.is_point
        for start, end in inside(one.start, one.end, time)
    ]
    return replace(record, events=events, watched=[Watched(*span) for span in time] * watched)
