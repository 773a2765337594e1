"""Learn without decoding how many frames a video has, when they appear, and where decoding can start."""

from array import array
from dataclasses import dataclass
from itertools import chain, tee
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from vidsample.demuxer import Demuxer, Keyframe
from vidsample.errors import NeedsFullDecode
from vidsample.ffmpeg import RAW_STREAMS
from vidsample.headers import Headers, Picture

# These hold one frame in each packet, with its time. In others the headers have to confirm that.
_FRAME_CONTAINERS = {"mov", "matroska", "mpegts", "flv", "nut"}
# In the rest, such as MPEG program streams, FFmpeg guesses where reordered frames begin and belong.
_MAY_REORDER = {*_FRAME_CONTAINERS, *RAW_STREAMS, "avi"}
_KEYFRAME_FLAG = 1  # the other flags of an index entry mark frames that an edit list hides
_MAX_KEPT_BYTES = 4 * 2**20  # a short file's packets are kept, which saves reading and parsing them again


@dataclass(frozen=True)
class Index:
    """Frames are counted in display order, and packets in decoding order."""

    pts: NDArray[np.int64]  # of each frame that is shown, in decoding order
    last_duration: int
    keyframes: NDArray[np.int64]  # a row of `Keyframe` fields each
    has_hidden_frames: bool = False  # an edit list hides frames that the file still holds
    pictures: list[Picture] | None = None  # of a short file

    def key_column(self, field: str) -> list[int]:
        """One field of every `Keyframe`."""
        return self.keyframes[:, Keyframe._fields.index(field)].tolist()


def make_index(demuxer: Demuxer, headers: Headers) -> Index:
    """Index a newly opened file. Raises `NeedsFullDecode` if only decoding can tell what it shows."""
    if demuxer.decoder.has_b_frames and demuxer.format not in _MAY_REORDER and not headers.has_padding:
        raise NeedsFullDecode
    if demuxer.format == "mov" and not headers.has_padding and (index := _from_sample_table(demuxer)):
        return index
    return _from_packets(demuxer, headers)


def _from_sample_table(demuxer: Demuxer) -> Index | None:
    """MP4 lists its packets in its header. Where that list tells all, hours of video open at once."""
    entries = demuxer.stream.index_entries
    fields = map(attrgetter("timestamp", "flags", "size"), entries)
    dts, flags, sizes = np.fromiter(chain.from_iterable(fields), np.int64, 3 * len(entries)).reshape(-1, 3).T
    if len(entries) < 2 or flags[0] != _KEYFRAME_FLAG or (flags & ~_KEYFRAME_FLAG).any() or not sizes.all():
        return None
    if flags.all() and not demuxer.decoder.codec.intra_only:
        return None  # the table of keyframes is missing
    if demuxer.decoder.has_b_frames and np.ptp(np.diff(dts)):
        return None  # at a varying rate, decoding times don't give the display times
    pts = dts + ((demuxer.stream.start_time or 0) - dts[0])
    last = demuxer.last_packet(int(pts[-1]), entries[len(dts) - 1].pos)
    if last is None:
        return None  # the file is cut short, or goes on in fragments
    keys = np.flatnonzero(flags)
    positions = [entries[key].pos for key in keys.tolist()]
    keyframes = np.stack([keys, keys, positions, sizes[keys], pts[keys], dts[keys]], axis=1)
    return Index(pts, last.duration or 0, keyframes)


def _from_packets(demuxer: Demuxer, headers: Headers) -> Index:
    """Read the whole file, without decoding it."""
    is_raw = demuxer.format in RAW_STREAMS
    is_short = 0 < (demuxer.container.size or 0) <= _MAX_KEPT_BYTES
    has_a_frame_a_packet = demuxer.format in _FRAME_CONTAINERS and not headers.has_padding
    kept: list[Picture] | None = [] if is_short else None
    times, keyframes = array("q"), array("q")
    key_position, has_hidden_frames = -1, False
    packets, copies = tee(demuxer.packets_from_start())
    if has_a_frame_a_packet and not is_short:
        headers = Headers(demuxer.decoder)  # counting needs no parsing
    pictures = headers.read(copies)
    for number, (picture, packet) in enumerate(zip(pictures, packets, strict=True)):
        pts = 0 if is_raw else packet.pts
        if pts is None or packet.is_corrupt:
            raise NeedsFullDecode
        if picture.packet.is_keyframe and packet.pos is not None and packet.pos > key_position:
            key_position = packet.pos
            dts = pts if packet.dts is None else packet.dts
            keyframes.extend(Keyframe(number, len(times), key_position, packet.size, pts, dts))
        if picture.is_shown:
            times.append(pts)
        else:
            has_hidden_frames |= packet.is_discard
        if kept is not None:
            kept.append(picture)
    if not times or not keyframes or keyframes[0] != 0:
        raise NeedsFullDecode  # the file is cut at the front
    rows = np.array(keyframes).reshape(-1, len(Keyframe._fields))
    index = Index(np.array(times), packet.duration or 0, rows, has_hidden_frames, kept)
    if has_a_frame_a_packet and _clock_jumps_back(index):
        raise NeedsFullDecode
    return index


def _clock_jumps_back(index: Index) -> bool:
    """As where recordings were joined. The frames at such a join may lack their references."""
    keys = [frame for frame in index.key_column("frames_before") if 0 < frame < len(index.pts)]
    return bool((np.maximum.accumulate(index.pts)[keys] > index.pts[keys]).any())
