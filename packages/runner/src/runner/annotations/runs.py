"""Joining the labels of frames, or of other short steps, into events."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from runner.annotations.drafts import Draft
from runner.annotations.record import Event, Watched


class Step(NamedTuple):
    """One row: its time, and each label that holds there, with whether that is a guess."""

    time: float
    labels: frozenset[tuple[str, bool]]
    watched: bool = True
    line: int = 0
    frame: float | None = None  # its number, if the row has that too


def add_steps(
    draft: Draft,
    video: str,
    steps: Sequence[Step],
    *,
    subject: str = "",
    length: float | None = None,
    place: Callable[[int], str] = "frame {}".format,
) -> None:
    """Add an event for each run of sorted `steps` with a label. A step lasts until the next, or `length`."""
    gaps = [b.time - a.time for a, b in pairwise(steps) if b.time > a.time]
    length = length or (median(gaps) if gaps else 0.0)
    recording = draft[video]
    recording.subjects.append(subject)
    started: dict[tuple[str, bool] | None, Step] = {}  # None stands for being watched
    for step in _closed(steps, length):
        active: set[tuple[str, bool] | None] = {*step.labels, *[None] * step.watched}
        for key in started.keys() - active:
            first, end = started.pop(key), round(step.time, 6)
            if key is None:
                recording.watched.append(Watched(first.time, end, subject))
            elif key[1]:
                draft.add(Event(video, first.time, end, key[0], subject, "model", model=recording.model))
            else:
                draft.add(Event(video, first.time, end, key[0], subject, place=place(first.line)))
        started |= dict.fromkeys(active - started.keys(), step)


def _closed(steps: Sequence[Step], length: float) -> Iterator[Step]:
    """The steps at which something changes. Rows of one time are joined, and a gap is an empty step."""
    shown, current = None, steps[0]
    for step in (*steps[1:], None):
        if step and step.time == current.time:
            current = current._replace(labels=current.labels | step.labels)
            continue
        if current[1:3] != shown:
            shown = current[1:3]
            yield current
        is_next_frame = step and current.frame is not None and step.frame == current.frame + 1
        if not step or (step.time - current.time > 1.5 * length + 1e-6 and not is_next_frame):
            shown = None
            yield Step(current.time + length, frozenset(), watched=False)
        current = step or current
