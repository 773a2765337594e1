"""A packet with its place in display order, and how those places become frame indices."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import chain

import av

from vidsample.errors import NeedsFullDecode

_UNKNOWN = -1
_VP8_SHOW_FRAME = 0x10


@dataclass(slots=True)
class Picture:
    """One packet, as its header describes it."""

    packet: av.Packet
    order: float  # rises in display order; equal ones are shown in decoding order
    is_shown: bool  # not if it is padding, or is hidden by an edit list
    is_skippable: bool = False  # no other picture depends on it
    frame: int = _UNKNOWN  # how many frames are shown before it


class Headers:
    """Reads the packets of a codec that shows one frame for each, in the order in which they come."""

    has_padding = False  # some packets may add no frame, so the container's frame count may be too high

    def __init__(self, decoder: av.VideoCodecContext) -> None:
        pass

    def read(self, packets: Iterable[av.Packet]) -> Iterator[Picture]:
        """One picture for each of `packets`, which begin with a keyframe. May raise `NeedsFullDecode`."""
        return (Picture(packet, 0, not packet.is_discard) for packet in packets)


class Vp8Headers(Headers):
    """VP8 has packets that only update a reference frame."""

    has_padding = True

    def read(self, packets: Iterable[av.Packet]) -> Iterator[Picture]:
        for packet in packets:
            yield Picture(packet, 0, bool(memoryview(packet)[0] & _VP8_SHOW_FRAME) and not packet.is_discard)


def in_numbered_frames(pictures: Iterable[Picture], first_frame: int, depth: int) -> Iterator[Picture]:
    """The same pictures, still in decoding order, each with its `frame` set.

    As in a decoder, a picture is next on screen once more than `depth` are waiting and it is the earliest.
    """
    waiting: list[tuple[float, int, Picture]] = []
    unnumbered: deque[Picture] = deque()
    frame, latest = first_frame, -math.inf
    for number, picture in enumerate(chain(pictures, [None] * depth)):
        if picture:
            picture.frame = _UNKNOWN
            unnumbered.append(picture)
            heappush(waiting, (picture.order, number, picture))
        if number < depth:
            continue
        order, _, earliest = heappop(waiting)
        if order < latest:
            raise NeedsFullDecode  # it comes too late for its place
        latest, earliest.frame = order, frame
        frame += earliest.is_shown
        while unnumbered and unnumbered[0].frame != _UNKNOWN:
            yield unnumbered.popleft()
