"""Finding events in steps as they come, in memory that doesn't grow with the recording."""

from bisect import bisect_right, insort
from collections.abc import Iterator
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fewshot.events.context import reach_of
from fewshot.events.decoding import Event, Segments
from fewshot.events.viterbi import Floats
from fewshot.features import AnyFeatures

if TYPE_CHECKING:
    from fewshot.events.detector import EventDetector

# The path through a step is settled once this many later steps have been seen: in a file, and live.
_HINDSIGHT, _LIVE_HINDSIGHT = 1_000, 150
_SETTLED_AT_ONCE = 16_000  # steps of a file
_END = attrgetter("end")


class _Unfinished(NamedTuple):
    """The segment that goes on through the first step that isn't settled."""

    state: int  # at that step
    start: float  # in seconds
    follows_background: bool
    tally: Floats  # of the steps that it has lasted before that one


class Finder:
    """One pass through consecutive steps, which `EventDetector.start` begins.

    `push` and `finish` give the events that have ended, in the order of their starts. With no `lag`, the
    events don't depend on how the steps were batched.
    """

    def __init__(self, detector: "EventDetector", start: float, lag: float | None) -> None:
        if lag is not None and not lag >= 0:
            raise ValueError(f"lag must be 0 or more seconds, got {lag}")
        self._detector, self._start, self._lag = detector, start, lag
        self._scores: list[Tensor] = []  # of the unsettled steps, after `_context` settled ones
        self._settled = self._context = self._pushed = 0
        self._unfinished: list[_Unfinished | None] = [None] * len(detector.lanes)
        self._given_until = [-np.inf] * len(detector.lanes)  # the end of each lane's last event
        self._rivals: list[Event] = []  # given events, whose time another lane's may yet claim

    def push(self, features: AnyFeatures) -> list[Event]:
        """Takes the features of the next steps."""
        return self.push_scores(self._detector.score(features))

    def push_scores(self, scores: Tensor) -> list[Event]:
        """Takes `EventDetector.score` of the next steps."""
        self._scores.append(scores)
        self._pushed += len(scores)
        events = []
        while self._pushed - self._settled >= _SETTLED_AT_ONCE + _HINDSIGHT:
            until = self._time(self._settled + _SETTLED_AT_ONCE + 2)  # a border may lie after its step
            events += self._decode(_SETTLED_AT_ONCE + _HINDSIGHT, _SETTLED_AT_ONCE, until)
        if self._lag is not None and len(scores):
            steps, until = self._pushed - self._settled, self._time(self._pushed) - self._lag
            hindsight = _LIVE_HINDSIGHT + round(self._lag / self._detector.windows.step)
            events += self._decode(steps, max(steps - hindsight, 0), until)
        return sorted(events)

    def finish(self, end: float | None = None) -> list[Event]:
        """The remaining events. One that is still going on ends at `end`, or else with the last step."""
        if self._pushed == self._settled:
            return []
        windows = self._detector.windows
        end = self._start + (self._pushed - 1) * windows.step + windows.length if end is None else end
        events = self._decode(self._pushed - self._settled, 0, np.inf, end)
        self._scores, self._settled = [], self._pushed
        return sorted(events)

    def _time(self, steps: float) -> float:
        """In seconds, from the scale of `Windows.in_steps`."""
        windows = self._detector.windows
        return self._start + windows.length / 2 + (steps - 0.5) * windows.step

    def _decode(self, steps: int, settle: int, until: float, end: float = np.inf) -> list[Event]:
        """The new events that end by `until`, on the best path through `steps`. It then settles `settle`."""
        reach = reach_of(self._detector.filters)
        held = self._scores[0] if len(self._scores) == 1 else torch.cat(self._scores)
        by_lane = self._detector.lane_scores(held[: self._context + steps + reach])
        leading = self._detector.leading(held[self._context :][:steps])
        events = []
        for number, (lane, scores) in enumerate(zip(self._detector.lanes, by_lane, strict=True)):
            segments = lane.decode(scores[self._context :][:steps], self._state(number))
            for event in self._in_lane(number, segments, leading, settle, end):
                given = self._given_until[number]
                if event.end <= until and (event.start + event.end) / 2 > given:
                    events.append(event._replace(start=max(event.start, given)))
                    self._given_until[number] = event.end
        context = min(self._context + settle, reach)
        self._scores = [held[self._context + settle - context :]]
        self._settled, self._context = self._settled + settle, context
        return [self._as_given(event) for event in self._without_clashes(events)]

    def _state(self, number: int) -> int | None:
        """A lane's state at the first step that isn't settled."""
        return earlier.state if (earlier := self._unfinished[number]) else None

    def _in_lane(
        self, number: int, segments: Segments, leading: NDArray[np.float32], settle: int, end: float
    ) -> Iterator[Event]:
        """The events on the best path. The last of them ends at `end`, if it lasts to the last step."""
        lane, earlier = self._detector.lanes[number], self._unfinished[number]
        path, firsts, owners, borders, _ = segments
        edges = [earlier.start if earlier else self._start, *map(self._time, borders + self._settled), end]
        is_background = (owners == len(lane.classes)).tolist()
        after_background = [bool(earlier and earlier.follows_background), *is_background]

        def tallies(stop: int | None = None) -> Floats:
            sums = lane.tallies(segments, leading, stop)
            sums[0] += earlier.tally if earlier else 0
            return sums

        if settle:
            cut = int(firsts.searchsorted(settle, side="right")) - 1
            self._unfinished[number] = _Unfinished(
                int(path[settle]), edges[cut], after_background[cut], tallies(settle)[cut]
            )
        found = np.flatnonzero(owners < len(lane.classes))
        chances = lane.probability(lane.cues(tallies()[found], owners[found])).tolist()
        spill = np.zeros((len(lane.classes), 2)) if lane.overshoot is None else lane.overshoot
        overshoot = (spill * self._detector.windows.step).tolist()
        for index, chance in zip(found.tolist(), chances, strict=True):
            start, stop = float(edges[index]), float(edges[index + 1])
            early, late = (min(margin, (stop - start) / 3) for margin in overshoot[owners[index]])
            start += early * after_background[index]
            stop -= late * (index + 1 < len(owners) and is_background[index + 1])
            yield Event(start, stop, lane.classes[owners[index]], chance)

    def _without_clashes(self, events: list[Event]) -> list[Event]:
        """Labels of different lanes may exclude each other too. The event that ends first keeps the time."""
        if not (clashes := self._detector.clashes):
            return events
        kept = []
        for event in sorted(events, key=lambda event: (event.end, event.label)):
            pieces = [event]
            for rival in self._rivals[bisect_right(self._rivals, event.start, key=_END) :]:
                if (min(event.label, rival.label), max(event.label, rival.label)) in clashes:
                    pieces = [piece for whole in pieces for piece in _outside(whole, rival)]
            # What is left of an event is no event of its own, unless it is a good part of it.
            pieces = [piece for piece in pieces if piece.end - piece.start > (event.end - event.start) / 4]
            kept += pieces
            for piece in pieces:
                insort(self._rivals, piece, key=_END)
        earliest = min(
            own.start if own and lane.owners[own.state] < len(lane.classes) else self._time(self._settled - 2)
            for own, lane in zip(self._unfinished, self._detector.lanes, strict=True)
        )
        self._rivals = [rival for rival in self._rivals if rival.end > earliest]
        return kept

    def _as_given(self, event: Event) -> Event:
        middle = (event.start + event.end) / 2
        return event._replace(start=middle, end=middle) if event.label in self._detector.points else event


def _outside(event: Event, rival: Event) -> list[Event]:
    """The parts of `event` before and after `rival`."""
    before = event._replace(end=min(event.end, rival.start))
    after = event._replace(start=max(event.start, rival.end))
    return [piece for piece in (before, after) if piece.end > piece.start]
