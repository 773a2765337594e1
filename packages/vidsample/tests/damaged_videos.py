"""Damage videos as cards, cables and crashes do."""

from pathlib import Path

import av

import painted_videos as pv

FRAMES = 250  # 10 seconds


def sound(path: Path, **options: str) -> Path:
    codec = "mpeg4" if path.suffix == ".avi" else "libx264"
    container = {".mp4": {"movflags": "faststart"}, ".mkv": {"cluster_time_limit": "500"}}.get(path.suffix)
    return pv.write(path, codec, {"g": "25"} | options, frames=FRAMES, container_options=container)


def position(path: Path, number: int) -> int:
    """The middle of that packet, in bytes."""
    with av.open(str(path)) as container:
        packet = [packet for packet in container.demux(video=0) if packet.size][number]
        return packet.pos + packet.size // 2


def cut_short(path: Path, packets: int = FRAMES // 2) -> Path:
    path.write_bytes(path.read_bytes()[: position(path, packets)])
    return path


def with_hole(path: Path, first: int = 80, stop: int = 163, *, zeroed: bool = True) -> Path:
    """The bytes between two packets become zeros, or are taken out."""
    data, start, end = path.read_bytes(), position(path, first), position(path, stop)
    path.write_bytes(data[:start] + bytes(end - start if zeroed else 0) + data[end:])
    return path


def with_lost_frame(path: Path, number: int = 113) -> Path:
    packet = pv.payloads(path)[number]
    path.write_bytes(path.read_bytes().replace(packet, b"\x7f" * len(packet), 1))
    return path


def joined(path: Path, **options: str) -> Path:
    """Two transport streams in one file, so that its clock starts again half way."""
    halves = [[pv.paint(i) for i in range(first, first + FRAMES // 2)] for first in (0, FRAMES // 2)]
    path.write_bytes(b"".join(pv.write(path, options=options, frames=half).read_bytes() for half in halves))
    return path
