"""A tidy table of counts, durations and latencies: a row for each video, subject, label and time bin."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from operator import attrgetter

from runner.annotations import csv_writing
from runner.annotations.intervals import Interval, inside, total, union
from runner.annotations.raters import refuse_double_coding
from runner.annotations.record import VIDEO_END, Event, Record, Watched
from runner.annotations.unmarked import Unmarked
from runner.errors import UserError
from runner.summaries.coverage import Coverage, coverages

MAX_ROWS = 1_048_575  # as many as Excel has below a header
_SHORTEST_BIN = 0.5  # seconds; a video that is this little longer than its last full bin gets no further one


@dataclass(frozen=True, slots=True)
class Row:
    """One behaviour of one subject in one time bin. Times are seconds, and None is "not known".

    Attributes:
        count: the events that start in the bin. None, as the next four, if nobody scored any of the bin.
        total_seconds: the time in the bin that the behaviour covers. None for a behaviour of point events.
        mean_seconds: the mean whole length of the events that start in the bin.
        latency: from the bin's start to the first event that starts in it.
        cycles: the repetitions in the events that start in the bin, if any were counted.
        seconds_watched: by a model or a person; None if that was all of a video of unknown length.
        seconds_checked: the part of that which a person watched.
        seconds_unreadable: the time that couldn't be read.
        unreviewed: how many of the counted events are guesses that nobody has checked.
        scored_by: "model", "person", "model and person", or "" if nobody scored any of the bin.
        model, raters: their names, where known.
    """

    video: str
    subject: str
    label: str
    bin_start: float
    bin_end: float | None
    count: int | None
    total_seconds: float | None
    mean_seconds: float | None
    latency: float | None
    cycles: float | None
    seconds_watched: float | None
    seconds_checked: float | None
    seconds_unreadable: float | None
    unreviewed: int
    scored_by: str
    model: str
    raters: str


def summarize(
    records: Iterable[Record],
    bins: float | None = None,
    *,
    unmarked: Unmarked | None = None,
    labels: Sequence[str] | None = None,
) -> list[Row]:
    """The table of `records`, of which there is one for each video: `join` puts corrections over guesses.

    Args:
        bins: the seconds of each time bin. By default a video is one bin.
        unmarked: overrules what the records say a person watched: see `split_time`.
        labels: those that get rows; by default all that occur in any video.
    """
    if bins is not None and not 0 < bins < math.inf:
        raise UserError(f"a time bin must be longer than 0 seconds, got {bins:g}")
    records = list(records)
    refuse_double_coding(records)
    covered = [one for record in records for one in coverages(record, unmarked)]
    events = [event for one in covered for event in one.events]
    labels = sorted({event.label for event in events}) if labels is None else labels
    points = {event.label for event in events} - {event.label for event in events if not event.is_point}
    if sum(one.record.last_time // bins + 1 if bins else 1 for one in covered) * len(labels) > MAX_ROWS:
        raise UserError(f"the table would have over {MAX_ROWS:,} rows; give longer --bins")
    return [row for one in covered for row in _rows(one, labels, points, _bins(one, bins))]


def table_text(rows: Iterable[Row]) -> str:
    """The table as a CSV. What isn't known is empty, which R reads as NA."""
    names = [one.name for one in fields(Row)]
    return csv_writing.table_text(names, map(attrgetter(*names), rows))


def _bins(covered: Coverage, length: float | None) -> list[Interval]:
    end = covered.record.duration or VIDEO_END
    if not length:
        return [(0.0, end)]
    spare = min(_SHORTEST_BIN, length / 10) if covered.record.duration else 0
    starts = [
        round(n * length, 6)
        for n in range(max(math.ceil((covered.record.last_time - spare) / length - 1e-9), 1))
    ]
    return list(zip(starts, [*starts[1:], end], strict=True))


def _rows(covered: Coverage, labels: Sequence[str], points: set[str], bins: list[Interval]) -> Iterator[Row]:
    record, starts = covered.record, [start for start, _ in bins]
    spans: dict[str, list[Interval]] = defaultdict(list)
    starting: dict[tuple[str, int], list[Event]] = defaultdict(list)
    has_person = [False] * len(bins)
    for event in covered.events:
        index = bisect_right(starts, event.start) - 1
        spans[event.label].append((event.start, event.end))
        starting[event.label, index].append(event)
        has_person[index] |= not event.is_guess
    by_rater: dict[str, list[Interval]] = defaultdict(list)
    said: list[Event | Watched] = [*covered.events, *record.watched]
    for one in said:
        if one.rater and one.subject in ("", covered.subject):
            by_rater[one.rater].append((one.start, max(one.end, one.start + 1e-6)))
    worked = {rater: union(own) for rater, own in sorted(by_rater.items())}
    model = record.model or next((event.model for event in record.guesses), "")
    shared = []  # what each bin's rows have in common
    for (start, end), is_marked in zip(bins, has_person, strict=True):
        scored, checked, lost = (
            inside(start, end, time) for time in (covered.scored, covered.checked, covered.unreadable)
        )
        by_model, by_person = scored != checked, bool(checked) or is_marked
        who = " and ".join(["model"] * by_model + ["person"] * by_person)
        raters = "; ".join(rater for rater, time in worked.items() if inside(start, end, time))
        shared.append(
            ([_known(total(time)) for time in (scored, checked, lost)], who, model * by_model, raters)
        )
    for label in labels:
        time, has_cycles = (
            union(spans[label]),
            any(e.cycles is not None for e in covered.events if e.label == label),
        )
        for index, ((start, end), (seconds, who, name, raters)) in enumerate(zip(bins, shared, strict=True)):
            own = starting.get((label, index), [])
            lengths = [event.end - event.start for event in own if not event.is_point]
            is_known = bool(who or own)
            yield Row(
                record.video,
                covered.subject,
                label,
                start,
                _known(end),
                len(own) if is_known else None,
                _known(total(inside(start, end, time))) if is_known and label not in points else None,
                _known(sum(lengths) / len(lengths)) if lengths else None,
                _known(own[0].start - start) if own else None,
                _known(sum(event.cycles or 0 for event in own)) if has_cycles and is_known else None,
                seconds[0],
                seconds[1],
                seconds[2],
                sum(event.is_guess for event in own),
                who,
                name,
                raters,
            )


def _known(seconds: float) -> float | None:
    return None if seconds == VIDEO_END else round(float(seconds), 3)
