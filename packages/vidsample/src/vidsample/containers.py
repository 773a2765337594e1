"""What PyAV doesn't report of MP4 and Matroska headers: the crop that they ask for, and the file's size."""

import os
import struct
import sys
from collections.abc import Callable, Iterator
from typing import IO

from vidsample.arguments import Size

Margins = tuple[int, int, int, int]  # pixels to cut from the left, top, right and bottom
NO_MARGINS = (0, 0, 0, 0)

_Extent = tuple[int, int]  # where a part of the file starts and ends
_Children = Callable[[IO[bytes], _Extent], Iterator[tuple[bytes, _Extent]]]
_SAMPLE_ENTRY_BYTES = 78  # the fixed fields of a video sample entry, before its boxes
# Matroska's element identifiers (RFC 9559)
_SEGMENT, _CLUSTER, _TRACKS = b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75", b"\x16\x54\xae\x6b"
_TRACK, _VIDEO = b"\xae", b"\xe0"
_PIXEL_CROPS = (b"\x54\xcc", b"\x54\xbb", b"\x54\xdd", b"\x54\xaa")


def mp4_margins(file: IO[bytes], track: int, picture: Size) -> Margins:
    """From the `clap` box of the track with that index (ISO/IEC 14496-12, 12.1.4)."""
    for extent in _find(_boxes, file, _whole(file), b"moov", b"trak")[track : track + 1]:
        for start, end in _find(_boxes, file, extent, b"mdia", b"minf", b"stbl", b"stsd"):
            _, (start, end) = next(_boxes(file, (start + 8, end)), (b"", (0, 0)))
            for clap in _find(_boxes, file, (start + _SAMPLE_ENTRY_BYTES, end), b"clap"):
                fractions = struct.unpack(">8i", _read(file, clap, 32).ljust(32, b"\0"))
                if all(fractions[1::2]):
                    width, height, x, y = (
                        a / b for a, b in zip(fractions[::2], fractions[1::2], strict=True)
                    )
                    left, top = int((picture[1] - width) / 2 + x), int((picture[0] - height) / 2 + y)
                    return left, top, picture[1] - left - round(width), picture[0] - top - round(height)
    return NO_MARGINS


def matroska_margins(file: IO[bytes], track: int) -> Margins:
    """From the video settings of the track with that index."""
    for extent in _find(_elements, file, _whole(file), _SEGMENT, _TRACKS, _TRACK)[track : track + 1]:
        for video in _find(_elements, file, extent, _VIDEO):
            settings = dict(_elements(file, video))
            left, top, right, bottom = (
                int.from_bytes(_read(file, settings.get(name, (0, 0)), 8)) for name in _PIXEL_CROPS
            )
            return left, top, right, bottom
    return NO_MARGINS


def is_matroska_incomplete(file: IO[bytes]) -> bool:
    """Whether the file has fewer bytes than its segment's header says."""
    ends = (end for name, (_, end) in _elements(file, (0, sys.maxsize)) if name == _SEGMENT)
    return _whole(file)[1] < next(ends, 0) < sys.maxsize


def _whole(file: IO[bytes]) -> _Extent:
    file.seek(0, os.SEEK_END)
    return 0, file.tell()


def _find(children: _Children, file: IO[bytes], extent: _Extent, *path: bytes) -> list[_Extent]:
    """Follow `path` down the tree, by the first child of each name, and return all with its last name."""
    for name in path[:-1]:
        extent = next((child for found, child in children(file, extent) if found == name), (0, 0))
    return [child for found, child in children(file, extent) if found == path[-1]]


def _boxes(file: IO[bytes], extent: _Extent) -> Iterator[tuple[bytes, _Extent]]:
    at, end = extent
    while len(header := _read(file, (at, end), 16)) >= 8:
        size, header_size = int.from_bytes(header[:4]), 8
        if size == 1:  # the size follows in 64 bits
            size, header_size = int.from_bytes(header[8:]), 16
        stop = min(at + size, end) if size >= header_size else end
        yield header[4:8], (at + header_size, stop)
        at = stop


def _elements(file: IO[bytes], extent: _Extent) -> Iterator[tuple[bytes, _Extent]]:
    """Up to the first frames. Identifiers and sizes give their own length by their leading zeros."""
    at, end = extent
    while len(header := _read(file, (at, end), 12)) >= 2 and not header.startswith(_CLUSTER):
        name = header[: 9 - header[0].bit_length()]
        length = 9 - int.from_bytes(header[len(name) : len(name) + 1]).bit_length()
        size = int.from_bytes(header[len(name) : len(name) + length]) % 2 ** (7 * length)
        start = at + len(name) + length
        at = end if size == 2 ** (7 * length) - 1 else min(start + size, end)  # all ones: to the end
        yield name, (start, at)


def _read(file: IO[bytes], extent: _Extent, most: int) -> bytes:
    if extent[0] >= extent[1]:
        return b""
    file.seek(extent[0])
    return file.read(min(extent[1] - extent[0], most))
