"""Giving events the labels that a classifier of whole clips finds for them."""

import math
from collections.abc import Sequence

from fewshot.events.decoding import Event
from fewshot.events.windows import Span

# The novelty above which an event is unknown. It is 1 for clips, but an event is cut more roughly than they
# are.
NOVEL = 1.4
_LEAST_CELLS = 4


def middle(event: Event, longest: float, grid: float) -> Span:
    """The span to classify: the event, or its middle `longest` seconds.

    It shrinks to multiples of `grid` where enough is left, so that its cached features outlast a small shift.
    """
    excess = max(event.end - event.start - longest, 0) / 2
    start, end = event.start + excess, event.end - excess
    first, last = math.ceil(start / grid), math.floor(end / grid)
    if last - first >= _LEAST_CELLS:
        start, end = first * grid, last * grid
    return round(start, 3), round(end, 3)


def relabelled(
    events: Sequence[Event], verdicts: Sequence[tuple[str, float]], unknown: str | None
) -> list[Event]:
    """`events` with a new label and probability each.

    Neighbours that touch and now agree become one event, unless they were found as repeats of that very
    action.
    """
    named: list[Event] = []
    for index, (event, (label, probability)) in enumerate(zip(events, verdicts, strict=True)):
        is_repeat = index > 0 and events[index - 1].label == event.label and label != unknown
        if is_repeat or not named or (named[-1].end, named[-1].label) != (event.start, label):
            named.append(Event(event.start, event.end, label, probability))
            continue
        start, end, _, earlier = named.pop()
        share = (end - start) / (event.end - start)
        named.append(Event(start, event.end, label, share * earlier + (1 - share) * probability))
    return named
