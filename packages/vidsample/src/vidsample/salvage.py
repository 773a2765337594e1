"""Decode packets in the order in which they come, with no index: for damaged files and live streams."""

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain

import av

from vidsample.ffmpeg import RAW_STREAMS
from vidsample.playback import Gap, Shown
from vidsample.timeline import DEFAULT_FPS, MAX_REORDERING, longest_hold

NO_FRAMES = "the recording has no frames here"
DAMAGED = "the recording is damaged here"

_TICKS = 1_000_000  # a second, in the timestamps that the decoder is given
_NO_DISPLAY_TIMES = {"avi", *RAW_STREAMS}
_LEAD = 2 * _TICKS  # start this much early: frames near a keyframe may need the one before it
_LEAST_LEAP = 1.0  # seconds; a file of varying rate may state one that is far too high
_LONGEST_HOLE = 600  # seconds; a longer pause with no sign of damage is a clock that was set
_MAX_HELD_PACKETS = 4096  # some streams have no keyframes after the first


class Clock:
    """Restamps packets with a time that never runs backwards, although a file's own may start again.

    It needs no decoding, so a pass that skips ahead gives each frame the same time.
    """

    def __init__(self, stream: av.VideoStream, container_format: str, fps: float | None = None) -> None:
        """With `fps`, the packets are counted at that rate, and their own times are not used."""
        self.interval = 1 / float(fps or stream.guessed_rate or DEFAULT_FPS)  # the usual one, in seconds
        self._is_counting = fps is not None or container_format in RAW_STREAMS
        self.has_display_times = not self._is_counting and container_format not in _NO_DISPLAY_TIMES
        self.pause = 0.0  # seconds that are known to lie before the next packet, should the clock restart
        self._latest: float | None = None
        self._offset = 0.0

    def restamp(self, packets: Iterable[av.Packet]) -> Iterator[av.Packet]:
        suspect: av.Packet | None = None  # it leaps in time, and the next packet will tell if that is real
        for packet in packets:
            if suspect:
                yield self._stamped(suspect, is_trusted=self._leaps(packet))
            suspect = packet if not suspect and self._leaps(packet) else None
            if not suspect:
                yield self._stamped(packet, is_trusted=True)
        if suspect:
            yield self._stamped(suspect, is_trusted=False)

    def _own_time(self, packet: av.Packet) -> float | None:
        ticks = packet.pts if packet.dts is None else packet.dts
        return None if ticks is None or self._is_counting else ticks * float(packet.time_base or 0)

    def _leaps(self, packet: av.Packet) -> bool:
        time = self._own_time(packet)
        if time is None or self._latest is None:
            return False
        return abs(time + self._offset - self._latest) > max(MAX_REORDERING * self.interval, _LEAST_LEAP)

    def _stamped(self, packet: av.Packet, is_trusted: bool) -> av.Packet:
        own = self._own_time(packet) if is_trusted else None
        following = 0 if self._latest is None else self._latest + max(self.interval, self.pause)
        is_restart = self.pause or self._leaps(packet)
        if is_restart and own is not None and own + self._offset < (self._latest or 0):
            self._offset = following - own
        self._latest, self.pause = following if own is None else own + self._offset, 0
        shown = None if own is None or packet.pts is None else packet.pts * float(packet.time_base or 0)
        packet.time_base = Fraction(1, _TICKS)
        packet.dts = round(self._latest * _TICKS)
        packet.pts = None if shown is None else round((shown + self._offset) * _TICKS)
        return packet

    def time_of(self, frame: av.VideoFrame) -> float | None:
        """Without display times, a frame goes by the packet that made the decoder give it out."""
        ticks = frame.pts if self.has_display_times else frame.dts
        return None if ticks is None else ticks / _TICKS


def skip_to(packets: Iterator[av.Packet], time: float) -> Iterator[av.Packet]:
    """Of restamped packets, those from the last keyframe that comes well before `time`."""
    held: list[av.Packet] = []
    for packet in packets:
        if (packet.dts or 0) > time * _TICKS - _LEAD:
            return chain(held, [packet], packets)
        if packet.is_keyframe and not packet.is_corrupt:
            held.clear()
        held.append(packet)
        if len(held) > _MAX_HELD_PACKETS:
            break
    return chain(held, packets)


class Salvager:
    """Turns restamped packets into frames on screen and gaps. Frames that are lost singly leave no gap.

    After a gap that damage caused, frames lack what they refer to. The gap then lasts until a keyframe.

    Attributes:
        origin: The clock's time of the first frame, from which all other times count.
    """

    def __init__(self, clock: Clock, origin: float | None = None, may_have_holes: bool = False) -> None:
        """With `may_have_holes`, a pause is taken for lost data even if nothing shows damage."""
        self.origin, self._may_have_holes = origin, may_have_holes
        self._clock, self._hold = clock, longest_hold(1 / clock.interval)
        self._last: Shown | None = None  # the frame on screen, whose end the next one will tell
        self._latest = -clock.interval  # the time of the latest frame, usable or not
        self._damaged_at = -math.inf  # the value of `_latest` when damage was last seen
        self._cause: str | None = None  # of the gap that is under way

    def feed(self, decoder: av.VideoCodecContext, packets: Iterable[av.Packet]) -> Iterator[Shown | Gap]:
        """Decode all of `packets`. The last frame stays in hand until `finish`."""
        for packet in chain(packets, [None]):
            if packet is not None and packet.is_corrupt:
                self._damaged_at = self._latest
            try:
                frames = decoder.decode(packet)
            except av.FFmpegError:
                self._damaged_at = self._latest
                continue
            for frame in frames:
                yield from self._show(frame)

    def interrupt(self, cause: str) -> None:
        """Begin a gap, however short, that lasts until the next keyframe."""
        self._cause = cause

    def finish(self, at_least: float = 0) -> Iterator[Shown | Gap]:
        """The last frame, and the gap that is under way, which lasts `at_least` so many seconds."""
        if last := self._last:
            yield last
            if self._cause:
                yield Gap(
                    last.end, max(self._latest + self._clock.interval, last.end + at_least), self._cause
                )

    def _show(self, frame: av.VideoFrame) -> Iterator[Shown | Gap]:
        time, last = self._clock.time_of(frame), self._last
        if self.origin is None:
            self.origin = time or 0
        time = self._latest + self._clock.interval if time is None else max(time - self.origin, self._latest)
        self._latest = time
        if frame.is_corrupt:
            self._damaged_at = time
        is_late = last is not None and time - last.start > self._hold
        if last and is_late and not self._cause:
            if self._damaged_at > last.start - self._hold:
                self._cause = DAMAGED
            elif self._may_have_holes and time - last.start < _LONGEST_HOLE:
                self._cause = NO_FRAMES
        if self._cause and not frame.key_frame:
            return
        if last and (is_late or self._cause):
            yield last
            yield Gap(last.end, max(time, last.end), self._cause or NO_FRAMES)
        elif last:
            yield last._replace(end=time)
        self._last, self._cause = Shown(frame, time, time + self._clock.interval), None
