"""Display order of MPEG-4 Part 2 (DivX, Xvid), read from the picture headers (ISO/IEC 14496-2, 6.2).

AVI stores no display times and allows one picture a packet. Encoders work around that by packing a
B-picture into the packet before it, and by padding with packets that show nothing.
"""

import re
from collections.abc import Iterable, Iterator

import av
import numpy as np
from numpy.typing import NDArray

from vidsample.errors import Irregular

_PICTURE = b"\x00\x00\x01\xb6"
_LAYER = re.compile(rb"\x00\x00\x01[\x20-\x2f](.{8,24})", re.DOTALL)
_PACKED_MARK = re.compile(rb"\x00\x00\x01\xb2DivX\d+(?:b|Build)\d+p")
_MAX_PLACEHOLDER_BYTES = 19
_MIN_HELD_BYTES = 8  # FFmpeg drops a smaller packed picture, or not, depending on the bits before it
NOTHING = "-"


class Unpacker:
    """Gives each packet the one picture that FFmpeg decodes on receiving it.

    The `mpeg4_unpack_bframes` filter is not used: it drops small B-pictures that the decoder shows.
    """

    def __init__(self) -> None:
        self._held = b""

    def __call__(self, data: bytes) -> bytes:
        if self._held:
            is_placeholder = len(data) <= _MAX_PLACEHOLDER_BYTES and _kind(data) != "B"
            picture, held = self._held, b"" if is_placeholder else data
        else:
            picture, held = _split(data)
        if held and (_kind(held) != "B" or len(held) < _MIN_HELD_BYTES or _split(held)[1]):
            raise Irregular
        self._held = held
        return picture


def unpacked(packets: Iterable[av.Packet]) -> Iterator[av.Packet]:
    """The same number of packets, with one picture each, so that any B-picture can be skipped."""
    unpack = Unpacker()
    for packet in packets:
        data = bytes(packet)
        picture = unpack(data)
        if picture is not data:
            packet = av.Packet(len(picture))
            packet.update(picture)
        yield packet


class KindReader:
    """Names what each packet of a stream shows, in turn: "I", "P", "S", "B" or `NOTHING`."""

    def __init__(self, extradata: bytes) -> None:
        self._unpack = Unpacker()
        self._time_bits = 0
        self._may_pack = False
        self._read_headers(extradata)

    def __call__(self, packet: av.Packet) -> str:
        data = bytes(packet)
        picture = self._unpack(data)
        headers, _, body = picture.partition(_PICTURE)
        if headers:
            self._read_headers(headers)
        if not body and len(picture) == 1:
            return NOTHING
        if not body or not self._time_bits or (picture is not data and not self._may_pack):
            raise Irregular
        bits = _bits(body[:8])
        # The kind; whole seconds, in unary; a marker; the fraction of a second; a marker; "is coded".
        coded = bits.find("0", 2) + self._time_bits + 3
        if bits[coded - 1 : coded] != "1":
            raise Irregular
        return _kind(picture) if bits[coded : coded + 1] == "1" else NOTHING

    def _read_headers(self, headers: bytes) -> None:
        self._may_pack |= bool(_PACKED_MARK.search(headers))
        if layer := _LAYER.search(headers):
            self._time_bits = _time_bits(layer[1])


def display_order(kinds: NDArray[np.str_]) -> NDArray[np.intp]:
    """Packet numbers as shown: a reference picture waits for the B-pictures that follow it."""
    shown = np.flatnonzero(kinds != NOTHING)
    is_reference = kinds[shown] != "B"
    # FFmpeg drops B-pictures that lack a reference, and repeats a frame if the last packet shows nothing.
    if kinds[0] != "I" or kinds[-1] == NOTHING or not is_reference[:2].all():
        raise Irregular
    return shown[np.lexsort((is_reference, np.cumsum(is_reference)))]


def _split(data: bytes) -> tuple[bytes, bytes]:
    """The bytes before the second picture, and the rest."""
    second = data.find(_PICTURE, data.find(_PICTURE) + 1)
    return (data, b"") if second < 0 else (data[:second], data[second:])


def _kind(data: bytes) -> str:
    start = data.find(_PICTURE)
    return "IPBS"[data[start + 4] >> 6] if 0 <= start < len(data) - 4 else NOTHING


def _time_bits(layer: bytes) -> int:
    """The width of a picture's time field, from the video object layer header."""
    bits = _bits(layer.ljust(24, b"\0"))
    at = 9  # random access flag, object type
    at += 8 if bits[at] == "1" else 1  # version and priority
    at += 20 if bits[at : at + 4] == "1111" else 4  # pixel aspect ratio
    if bits[at] == "1":  # chroma format, low delay, buffer parameters
        at += 83 if bits[at + 4] == "1" else 4
    at += 4  # that flag, shape, marker
    ticks_per_second = int(bits[at : at + 16], 2)
    return max((ticks_per_second - 1).bit_length(), 1)


def _bits(data: bytes) -> str:
    return f"{int.from_bytes(data):0{8 * len(data)}b}"
