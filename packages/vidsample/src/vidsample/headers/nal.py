"""What H.264 and HEVC share: packets made of NAL units, and the picture order count."""

import re
from collections.abc import Iterator

import av

from vidsample.errors import NeedsFullDecode
from vidsample.headers.bits import Bits

SLICE_HEADER_BYTES = 16  # enough to reach the picture order count
_START_CODE = re.compile(b"\x00\x00\x01(?=..)", re.DOTALL)
_MAX_HEADER_BYTES = 1024  # of a parameter set: enough for scaling lists
_PERIOD = 2**32  # above any order count


def units(data: av.Packet | bytes, length_bytes: int) -> Iterator[memoryview]:
    """The data from each NAL unit on. A unit follows its length, or a start code if lengths take 0 bytes."""
    view = memoryview(data)
    if not length_bytes:
        yield from (view[code.end() :] for code in _START_CODE.finditer(view))
        return
    while len(view) > length_bytes + 1:
        yield view[length_bytes:]
        view = view[length_bytes + int.from_bytes(view[:length_bytes]) :]


def listed_units(record: bytes, at: int, count: int) -> tuple[list[memoryview], int]:
    """`count` units of an MP4 configuration record, from offset `at` on, and the offset after them."""
    found = []
    for _ in range(count):
        end = at + 2 + int.from_bytes(record[at : at + 2])
        if not at + 4 <= end <= len(record):
            raise NeedsFullDecode
        found.append(memoryview(record)[at + 2 : end])
        at = end
    return found, at


def payload(unit: memoryview, start: int, stop: int = _MAX_HEADER_BYTES) -> Bits:
    return Bits(unescaped(bytes(unit[start:stop])))


def unescaped(data: bytes) -> bytes:
    """Without the bytes that keep a unit from imitating a start code."""
    return data.replace(b"\x00\x00\x03", b"\x00\x00")


def order_bits(bits: Bits) -> int:
    """The width of a counter in slice headers, which parameter sets give less 4."""
    width = bits.golomb() + 4
    if width > 16:
        raise NeedsFullDecode
    return width


def nearest_order(previous: int, low_bits: int, width: int) -> int:
    """Headers give only the low bits of the order count: the count is the nearest one that ends in them."""
    half = 1 << (width - 1)
    return previous + (low_bits - previous + half - 1) % (2 * half) - half + 1


def restarted_order(previous: int) -> int:
    """Stands for 0 where the count starts again, and lies above all counts before."""
    return (previous // _PERIOD + 2) * _PERIOD
