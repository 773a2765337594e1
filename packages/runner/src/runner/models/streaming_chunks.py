"""Features in chunks of time: made from each subject's pictures, and cut at given times."""

import math
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from torch import Tensor

from runner.models.streaming_frames import Crops, Gap

if TYPE_CHECKING:
    from motionexcite.streams.backbone import StreamBackbone, StreamState

_ROUNDING = 1e-6


class Chunk(NamedTuple):
    """A subject's features from `start` to `end` seconds: float32 (steps, D) for each descriptor."""

    subject: str
    start: float
    end: float
    features: dict[str, Tensor]

    @property
    def steps(self) -> int:
        return len(next(iter(self.features.values())))


class Describer:
    """Runs a stream backbone over each subject's pictures. A subject starts afresh after each of its gaps."""

    def __init__(self, backbone: "StreamBackbone") -> None:
        self._backbone = backbone
        self._states: dict[str, StreamState] = {}
        self._next_step: dict[str, int] = {}
        self._end: dict[str, float] = {}  # of the pictures that were pushed

    def add(self, item: Crops | Gap) -> Iterator[Chunk | Gap]:
        """The chunks that `item` completes, and then the item itself if it is a gap."""
        subject = item.subject
        if isinstance(item, Gap):
            yield from self._finish(subject)
            yield item
            return
        if subject not in self._states:
            self._states[subject], self._next_step[subject] = self._backbone.start(item.first), item.first
        self._end[subject] = item.end
        features = self._states[subject].push(item.frames, item.before)
        yield from self._chunk(subject, features, pushed=item.first + len(item.frames))

    def finish(self) -> Iterator[Chunk]:
        """The features that the backbone has held back."""
        for subject in list(self._states):
            yield from self._finish(subject)

    def _finish(self, subject: str) -> Iterator[Chunk]:
        if state := self._states.pop(subject, None):
            yield from self._chunk(subject, state.finish())

    def _chunk(self, subject: str, features: dict[str, Tensor], pushed: int | None = None) -> Iterator[Chunk]:
        first, fps = self._next_step[subject], self._backbone.fps
        stop = self._next_step[subject] = first + len(next(iter(features.values())))
        if stop > first:
            end = self._end[subject] if pushed in (None, stop) else stop / fps
            yield Chunk(
                subject, first / fps, end, {name: features[name].float() for name in sorted(features)}
            )


def part_of(item: Chunk | Gap, start: float, end: float, fps: float) -> Chunk | Gap | None:
    """The steps of `item` that begin from `start` up to `end` seconds, or None if there are none."""
    own_first = round(item.start * fps)
    own_stop = own_first + item.steps if isinstance(item, Chunk) else step_from(item.end, fps)
    first = max(own_first, step_from(start, fps))
    stop = own_stop if end == math.inf else min(own_stop, step_from(end, fps))
    if stop <= first:
        return None
    item = item._replace(start=first / fps, end=item.end if stop == own_stop else stop / fps)
    if isinstance(item, Gap):
        return item
    rows = slice(first - own_first, stop - own_first)
    return item._replace(features={name: part[rows] for name, part in item.features.items()})


def step_from(time: float, fps: float) -> int:
    """The first step at or after `time`."""
    return math.ceil(time * fps - _ROUNDING)


def joined_gaps(items: Iterable[Chunk | Gap]) -> Iterator[Chunk | Gap]:
    """The same items, but a subject's touching gaps with one cause are one."""
    held: dict[str, Gap] = {}
    for item in items:
        earlier = held.pop(item.subject, None)
        if earlier and isinstance(item, Gap) and item.cause == earlier.cause:
            item, earlier = item._replace(start=earlier.start), None
        yield from [earlier] if earlier else []
        if isinstance(item, Gap):
            held[item.subject] = item
        else:
            yield item
    yield from held.values()
