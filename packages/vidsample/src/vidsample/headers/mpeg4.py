"""Display order of MPEG-4 Part 2 (DivX, Xvid), read from the picture headers (ISO/IEC 14496-2, 6.2).

As in MPEG-2, a reference picture waits for the B-pictures that follow it. But AVI stores no display times
and allows one picture a packet. Encoders work around that by packing a B-picture into the packet before it,
and by padding with packets that show nothing.
"""

import re
from collections.abc import Iterable, Iterator

import av

from vidsample.errors import NeedsFullDecode
from vidsample.headers.bits import Bits
from vidsample.headers.pictures import Headers, Picture

_PICTURE = b"\x00\x00\x01\xb6"
_LAYER = re.compile(rb"\x00\x00\x01[\x20-\x2f](.{8,24})", re.DOTALL)
_PACKED_MARK = re.compile(rb"\x00\x00\x01\xb2DivX\d+(?:b|Build)\d+p")
_MAX_PLACEHOLDER_BYTES = 19
_MIN_HELD_BYTES = 8  # FFmpeg drops a smaller packed picture, or not, depending on the bits before it
_AFTER_KIND = 2**62 - 1  # of a picture's first 64 bits
_I, _B = 0, 2  # kinds of picture


class Mpeg4Headers(Headers):
    """Gives each packet the one picture that FFmpeg decodes on receiving it, so that any B can be skipped.

    The `mpeg4_unpack_bframes` filter is not used: it drops small B-pictures that the decoder shows.
    """

    has_padding = True

    def __init__(self, decoder: av.VideoCodecContext) -> None:
        self._time_bits = 0
        self._may_pack = False
        self._read_stream_headers(decoder.extradata or b"")

    def read(self, packets: Iterable[av.Packet]) -> Iterator[Picture]:
        references, held, kind = 0, b"", None
        for packet in packets:
            is_hidden, data = packet.is_discard, bytes(packet)
            picture, held = _unpack(data, held)
            kind = self._coded_kind(picture)
            if picture is not data:
                if not self._may_pack:
                    raise NeedsFullDecode
                packet = av.Packet(len(picture))
                packet.update(picture)
            packet.is_keyframe = kind == _I  # AVI's own marks are off by one where pictures are packed
            if kind is None:
                yield Picture(packet, references - 0.5, is_shown=False)
            else:
                references += kind != _B
                yield Picture(packet, references - (kind == _B) / 2, not is_hidden, kind == _B)
        if kind is None:
            raise NeedsFullDecode  # FFmpeg repeats a frame if the last packet shows nothing

    def _coded_kind(self, picture: bytes) -> int | None:
        """None for a packet that shows nothing."""
        start = picture.find(_PICTURE)
        if start < 0 and len(picture) == 1:
            return None
        if start > 0:
            self._read_stream_headers(picture[:start])
        if start < 0 or not self._time_bits:
            raise NeedsFullDecode
        # The kind; whole seconds, as ones up to a zero; a marker; the fraction; a marker; "is coded".
        word = int.from_bytes(picture[start + 4 : start + 12].ljust(8, b"\0"))
        spare_bits = (~word & _AFTER_KIND).bit_length() - self._time_bits - 4
        if spare_bits < 0 or not word >> spare_bits & 2:
            raise NeedsFullDecode
        return word >> 62 if word >> spare_bits & 1 else None

    def _read_stream_headers(self, headers: bytes) -> None:
        self._may_pack |= bool(_PACKED_MARK.search(headers))
        if layer := _LAYER.search(headers):
            self._time_bits = _time_bits(Bits(layer[1]))


def _unpack(data: bytes, held: bytes) -> tuple[bytes, bytes]:
    """The picture to decode on receiving `data`, and the one to hold for the next packet."""
    if held:
        is_placeholder = len(data) <= _MAX_PLACEHOLDER_BYTES and not _is_b(data)
        picture, held = held, b"" if is_placeholder else data
    else:
        picture, held = _split(data)
    if held and (not _is_b(held) or len(held) < _MIN_HELD_BYTES or _split(held)[1]):
        raise NeedsFullDecode
    return picture, held


def _split(data: bytes) -> tuple[bytes, bytes]:
    """The bytes before the second picture, and the rest."""
    second = data.find(_PICTURE, data.find(_PICTURE) + 1)
    return (data, b"") if second < 0 else (data[:second], data[second:])


def _is_b(data: bytes) -> bool:
    start = data.find(_PICTURE)
    return 0 <= start < len(data) - 4 and data[start + 4] >> 6 == _B


def _time_bits(layer: Bits) -> int:
    """The width of a picture's time field, from the video object layer header."""
    layer.take(9)  # random access flag, object type
    layer.take(7 * layer.take(1))  # version and priority
    layer.take(16 * (layer.take(4) == 15))  # pixel aspect ratio
    if layer.take(1):
        layer.take(3)  # chroma format, low delay
        layer.take(79 * layer.take(1))  # buffer parameters
    layer.take(3)  # shape, marker
    ticks_per_second = layer.take(16)
    return max((ticks_per_second - 1).bit_length(), 1)
