"""Learn from the packets alone, without decoding, which packet shows which frame."""

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import av
import numpy as np
from numpy.typing import NDArray

from vidsample import mpeg4
from vidsample.demuxer import Demuxer, Keyframe
from vidsample.errors import Irregular

# Codecs whose packets show one frame each, as do those with keyframes only.
_ONE_FRAME_A_PACKET = {"h264", "hevc", "av1", "vp8", "vp9", "mpeg1video", "mpeg2video", "mpeg4"}
# In other containers FFmpeg guesses the display times, and can be wrong about reordered frames.
_STORE_DISPLAY_TIMES = {"mov", "matroska", "mpegts", "flv", "nut"}
_VP8_SHOW_FRAME = 0x10
_INTERLACED = 2  # field orders from here up; 0 is unknown and 1 progressive


class Run(NamedTuple):
    """A stretch of packets to decode in one go."""

    key: Keyframe
    stop: int  # the number of the first packet not needed


@dataclass(frozen=True)
class Plan:
    """Frames are counted in display order, packets in decoding order."""

    packet_of_frame: NDArray[np.intp]
    pts: NDArray[np.int64]  # of each frame
    last_duration: int
    keyframes: NDArray[np.int64]  # a row of `Keyframe` fields each
    first_frames: NDArray[np.intp]  # the first frame that each keyframe can serve
    has_hidden_frames: bool  # an edit list hides frames that the file still holds

    def with_ties(self, frames: NDArray[np.intp]) -> list[int]:
        """`frames` and all that share a time with one: only the decoder knows their order."""
        starts, stops = (np.searchsorted(self.pts, self.pts[frames], side) for side in ("left", "right"))
        return [frame for tie in sorted(set(zip(starts, stops, strict=True))) for frame in range(*tie)]

    def runs(self, frames: Sequence[int]) -> Iterator[Run]:
        """The fewest packets that yield `frames`, which must be sorted."""
        keys = self.keyframes[np.searchsorted(self.first_frames, frames, side="right") - 1]
        run = None
        for row, packet in zip(keys.tolist(), self.packet_of_frame[frames].tolist(), strict=True):
            key = Keyframe(*row)
            if run and key.number <= run.stop:
                run = Run(run.key, max(run.stop, packet + 1))
                continue
            if run:
                yield run
            run = Run(key, packet + 1)
        if run:
            yield run


class _Packets(NamedTuple):
    pts: NDArray[np.int64]
    last_duration: int
    keyframes: NDArray[np.int64]
    hidden: list[int]
    kinds: NDArray[np.str_]  # for MPEG-4 only


def make_plan(demuxer: Demuxer) -> Plan:
    """Read a newly opened demuxer to its end. Raises `Irregular` if only decoding can tell."""
    _check_codec(demuxer.decoder)
    packets = _scan(demuxer)
    keyframes = packets.keyframes
    if packets.kinds.size:
        order = mpeg4.display_order(packets.kinds)
        keyframes = keyframes[packets.kinds[keyframes[:, 0]] == "I"]
    else:
        order = _order_by_time(packets, demuxer)

    is_shown = np.isin(order, packets.hidden, invert=True)
    if not is_shown.any():
        raise Irregular
    frames_before = np.zeros(len(packets.pts), np.intp)
    frames_before[order] = np.cumsum(is_shown) - is_shown
    # Of keyframes that serve the same frames keep the first: frame 0 is then read from packet 0.
    first_frames, kept = np.unique(frames_before[keyframes[:, 0]], return_index=True)
    if first_frames[0] != 0:
        raise Irregular  # the first frames depend on some that were cut off
    shown = order[is_shown]
    return Plan(
        packet_of_frame=shown,
        pts=np.sort(packets.pts[shown]),
        last_duration=packets.last_duration,
        keyframes=keyframes[kept],
        first_frames=first_frames,
        has_hidden_frames=not is_shown.all(),
    )


def _check_codec(decoder: av.VideoCodecContext) -> None:
    name = decoder.codec.canonical_name
    if name not in _ONE_FRAME_A_PACKET and not decoder.codec.intra_only:
        raise Irregular
    if name == "h264" and decoder.field_order >= _INTERLACED:
        raise Irregular  # each field may have a packet of its own
    if decoder.pix_fmt == "pal8":
        raise Irregular  # a palette is delivered once, and not again after a seek


def _scan(demuxer: Demuxer) -> _Packets:
    codec = demuxer.decoder.codec.canonical_name
    read_kind = mpeg4.KindReader(demuxer.decoder.extradata or b"") if codec == "mpeg4" else None
    times, keyframes, hidden, kinds = array("q"), array("q"), [], []
    key_position = -1
    for number, packet in enumerate(demuxer.packets()):
        pts = packet.pts
        if pts is None or packet.is_corrupt:
            raise Irregular
        times.append(pts)
        if packet.is_keyframe and packet.pos is not None and packet.pos > key_position:
            key_position = packet.pos
            dts = pts if packet.dts is None else packet.dts
            keyframes.extend(Keyframe(number, key_position, packet.size, pts, dts))
        if packet.is_discard or (codec == "vp8" and not memoryview(packet)[0] & _VP8_SHOW_FRAME):
            hidden.append(number)
        if read_kind:
            kinds.append(read_kind(packet))
    if not keyframes or keyframes[0] != 0:
        raise Irregular  # the file is cut at the front
    key_rows = np.array(keyframes).reshape(-1, len(Keyframe._fields))
    return _Packets(np.array(times), packet.duration or 0, key_rows, hidden, np.array(kinds, "U1"))


def _order_by_time(packets: _Packets, demuxer: Demuxer) -> NDArray[np.intp]:
    """Packet numbers by display time, if the times are such as an intact stream has."""
    order = np.argsort(packets.pts, kind="stable")
    is_reordered = bool((np.diff(order) < 0).any())
    if is_reordered and demuxer.container.format.name.split(",")[0] not in _STORE_DISPLAY_TIMES:
        raise Irregular
    if demuxer.decoder.has_b_frames and not is_reordered:
        raise Irregular  # these may be decoding times, as in a copy of a raw stream
    later_keys = packets.keyframes[1:, 0]
    if (np.maximum.accumulate(packets.pts)[later_keys - 1] > packets.pts[later_keys]).any():
        raise Irregular  # the clock jumps back, as where recordings were joined
    return order
