"""What a container's header and index say about time, which shows what a damaged file has lost."""

import re
from collections.abc import Iterator
from operator import attrgetter

import av
import numpy as np
from av.container import InputContainer

_AVI_CHUNK_HEADER = 8  # bytes; AVI's index points at a chunk, and a packet's position at the chunk's data
_AVI_UNKNOWN_LENGTH = 2**30  # frames; what FFmpeg writes if it can't go back to the header
_MATROSKA_DURATION = re.compile(r"(\d+):(\d\d):(\d\d\.?\d*)")


def timed_by_avi_index(stream: av.VideoStream, packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
    """FFmpeg times an AVI's packets by counting them, so after damage they are early. Its index knows."""
    entries = stream.index_entries
    positions, times = (
        np.fromiter(map(attrgetter(name), entries), np.int64, len(entries)) for name in ("pos", "timestamp")
    )
    positions += _AVI_CHUNK_HEADER
    row = delay = 0
    for packet in packets:
        while row < len(positions) and positions.item(row) < (packet.pos or 0):
            row += 1
        if row < len(positions) and positions.item(row) == packet.pos and packet.dts is not None:
            delay = max(times.item(row) - packet.dts, 0)
        if delay:
            packet.pts, packet.dts = (None if t is None else t + delay for t in (packet.pts, packet.dts))
        yield packet


def stated_duration(container: InputContainer, stream: av.VideoStream) -> float | None:
    """The picture's length in seconds by the file's header, which a file that is cut short keeps."""
    kind, tick = container.format.name.split(",")[0], float(stream.time_base or 0)
    if kind == "avi":
        return stream.frames * tick if 0 < stream.frames < _AVI_UNKNOWN_LENGTH else None
    if kind == "mov":
        return (stream.duration or 0) * tick or None
    if kind != "matroska":
        return None  # FFmpeg estimates the others' from what is there
    tag = _MATROSKA_DURATION.fullmatch(stream.metadata.get("DURATION", ""))
    end = (container.duration or 0) / av.time_base  # that of the longest track, which may be sound
    if tag:
        end = min(end, 3600 * int(tag[1]) + 60 * int(tag[2]) + float(tag[3]))
    return end - (stream.start_time or 0) * tick if end else None
