"""Putting a later record of a recording over an earlier one."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from runner.annotations.intervals import Interval, contains, difference, inside, outside, total, union
from runner.annotations.record import Event, Record, Watched
from runner.annotations.unmarked import DELETED_POINT, margins

SAME_POINT = 1.0  # seconds within which two records' point events of one label are one event


def overlay(earlier: Record, later: Record) -> Record:
    """One record from two of the same recording. It has the later one's name.

    - The later wins wherever a person has watched in it, subject by subject. The margin that is assumed
      around a mark erases nothing.
    - A guess never beats a person, whichever record holds it. Later guesses replace earlier ones of the same
      model or label.
    - A mark leaves alone the labels that it is known to go together with, such as chewing with sitting.
    """
    earlier = earlier.renamed(later.video)
    shared = set(earlier.events).intersection(later.events)
    old, new = (
        replace(
            record,
            events=[event for event in record.events if event not in shared],
            watched=list(set(record.watched).difference(other.watched)),
        )
        for record, other in ((earlier, later), (later, earlier))
    )
    together = concurrent_labels(earlier.marks) | concurrent_labels(later.marks)
    is_alone = sorted(map(len, (earlier.subjects, later.subjects))) == [0, 1]
    old_marks = _cut(old.marks, new.marks, later.watched, together, is_alone=is_alone)
    together |= concurrent_labels(earlier.events) | concurrent_labels(later.events)
    guessed = {(event.subject, event.label) for event in later.guesses}
    subjects = later.subjects or [""]
    old_guesses = [
        event
        for event in old.guesses
        if (event.subject, event.label) not in guessed
        and not (later.model and event.model == later.model and event.subject in subjects)
    ]
    joined = Record(
        later.video,
        [
            *(event for event in later.events if event in shared or not event.is_guess),
            *old_marks,
            *_cut(old_guesses, new.marks, new.watched, together),
            *_cut(new.guesses, old_marks, old.watched, together),
        ],
        [*earlier.watched, *later.watched],
        later.unreadable if later.model else [*earlier.unreadable, *later.unreadable],
        earlier.duration if later.duration is None else later.duration,
        later.model or earlier.model,
        [*earlier.subjects, *later.subjects],
        later.size or earlier.size,
    )
    return replace(joined, watched=[*joined.watched, *_lost_margins(joined, earlier, later)])


def without_overruled(record: Record) -> Record:
    """The record without the guesses in time that a person says, in the same record, to have watched."""
    return replace(record, events=[*record.marks, *_cut(record.guesses, [], record.watched, set())])


def concurrent_labels(events: Iterable[Event]) -> set[frozenset[str]]:
    """The pairs of labels that one subject shows at once: over half of some event lies in the other label.

    A smaller overlap is a loosely marked boundary. Point events go together with anything, and are left out.
    """
    spans: dict[str, dict[str, list[Interval]]] = defaultdict(lambda: defaultdict(list))
    for event in events:
        if not event.is_point:
            spans[event.subject][event.label].append((event.start, event.end))
    pairs = set()
    for by_label in spans.values():
        times = {label: union(own) for label, own in by_label.items()}
        for pair in combinations(by_label, 2):
            if any(
                total(inside(start, end, times[other])) > (end - start) / 2
                for label, other in (pair, pair[::-1])
                for start, end in by_label[label]
            ):
                pairs.add(frozenset(pair))
    return pairs


def _cut(
    events: Iterable[Event],
    marks: Sequence[Event],
    spans: Sequence[Watched],
    together: set[frozenset[str]],
    *,
    is_alone: bool = False,
) -> list[Event]:
    """What is left of `events` outside a person's `marks`, and outside the `spans` that they watched.

    `is_alone` says that one side names the video's only subject, and the other names none.
    """
    groups: dict[tuple[str, str], list[Event]] = defaultdict(list)
    for event in events:
        groups[event.subject, event.label].append(event)
    left: list[Event] = []
    for (subject, label), group in groups.items():
        own = [
            (span.start, span.end)
            for span in spans
            if span.status != "assumed" and span.subject in ("", subject) and span.label in ("", label)
        ]
        # Where only one side tells subjects apart, a mark of anyone speaks against a guess.
        anyone = group[0].is_guess
        rivals = [
            mark
            for mark in marks
            if (
                mark.subject == subject
                or (anyone and "" in (mark.subject, subject))
                or (is_alone and mark.label == label)
            )
            and frozenset((mark.label, label)) not in together
        ]
        same = [mark for mark in rivals if mark.label == label]
        left += _points_left([event for event in group if event.is_point], same, own)
        marked = union((mark.start, mark.end) for mark in rivals)
        corrected = union((mark.start, mark.end) for mark in same if mark.status == "corrected")
        seen = union([*own, *marked])
        for event in group:
            if not event.is_point and not _is_corrected(event, corrected):
                left += _pieces_left(event, marked, seen)
    return left


def _is_corrected(event: Event, corrected: Sequence[Interval]) -> bool:
    """Whether a guess, or an event of an earlier review, has been given other ends, and so goes whole."""
    if not (event.is_guess or event.status):
        return False
    first = bisect_right(corrected, event.start, key=lambda one: one[1])
    stop = bisect_left(corrected, event.end, key=lambda one: one[0])
    return any(  # a neighbour that only grazes the correction is another event
        2 * (min(end, event.end) - max(start, event.start)) >= min(end - start, event.end - event.start)
        for start, end in corrected[first:stop]
    )


def _pieces_left(event: Event, marked: Sequence[Interval], seen: Sequence[Interval]) -> Iterator[Event]:
    """The parts of an event outside `seen`, but for slivers.

    Two records never give one event quite the same ends, and what sticks out must not count as another event.
    A piece of a guess stays if it is longer than all that was cut off. A piece of a mark stays if it is at
    least half as long as what was marked anew.
    """
    start, end = event.start, event.end
    if not (cut := inside(start, end, seen)):
        yield event
        return
    shortest = total(cut) if event.is_guess else total(inside(start, end, marked)) / 2
    for first, last in outside(start, end, seen):
        if round(last - first - shortest, 6) >= 0:
            yield replace(event, start=first, end=last, cycles=None)


def _points_left(points: list[Event], marks: Sequence[Event], spans: Sequence[Interval]) -> list[Event]:
    """The points that lie outside `spans`, less the nearest one to each deleted or marked point."""
    deleted = {start for start, end in spans if start == end}
    left = [point for point in points if point.start not in deleted]
    # Each time, with how far from it a guess and a mark are taken for the same event.
    said = [
        *((time, DELETED_POINT, 0.0) for time in sorted(deleted - {point.start for point in points})),
        *((one.start, SAME_POINT, SAME_POINT * (one.status != "added")) for one in marks if one.is_point),
    ]
    for time, guess_reach, mark_reach in said:
        if left:
            after = bisect_left(left, time, key=lambda point: point.start)
            near = range(max(after - 1, 0), min(after + 1, len(left)))
            distance, index = min((abs(left[index].start - time), index) for index in near)
            if distance <= (guess_reach if left[index].is_guess else mark_reach):
                del left[index]
    watched = union(spans)
    return [point for point in left if not contains(watched, point.start)]


def _lost_margins(joined: Record, *records: Record) -> Iterator[Watched]:
    """The margins that `records` have each on its own, and `joined` would lack."""
    wanted = [span for record in records for span in margins(record)]
    present = [*joined.watched, *margins(joined)]
    for subject in {span.subject for span in wanted}:
        own, there = (
            union((span.start, span.end) for span in spans if span.subject == subject)
            for spans in (wanted, present)
        )
        yield from (Watched(*span, subject, "assumed") for span in difference(own, there))
