"""Display order of H.264, from the picture order count (ITU-T H.264, 7.3.2, 7.3.3 and 8.2.1)."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import av

from vidsample.errors import NeedsFullDecode
from vidsample.headers import nal
from vidsample.headers.bits import Bits
from vidsample.headers.pictures import Headers, Picture

_SLICE, _IDR_SLICE, _SEQUENCE_SET, _PICTURE_SET = 1, 5, 7, 8  # types of NAL unit
_HIGH_PROFILES = {44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244}
_WORD_BYTES = 14  # reach past the order count
_AFTER_PREFIX = 8 * (_WORD_BYTES - 2)
_INTERLACED = 2  # FFmpeg's field orders from here up; 0 is unknown and 1 progressive


class _Sequence(NamedTuple):
    """What a sequence parameter set says about the layout of slice headers."""

    frame_number_bits: int
    may_have_fields: bool
    order_bits: int  # 0 if pictures are shown in decoding order


class _SliceLayout(NamedTuple):
    """Where the fields of a slice header lie in its first bytes, read as one number."""

    field_flag: int  # a mask
    order_bits: int
    bits_after_order: int


class H264Headers(Headers):
    def __init__(self, decoder: av.VideoCodecContext) -> None:
        self.has_padding = decoder.field_order >= _INTERLACED  # each field may have a packet of its own
        self._has_b_frames = decoder.has_b_frames
        self._sequences: dict[int, _Sequence] = {}
        self._sequence_ids: dict[int, int] = {}  # by picture parameter set
        self._layouts: dict[int, _SliceLayout] = {}  # by the slice's first two bytes
        record = decoder.extradata or b""
        if len(record) > 6 and record[0] == 1:  # MP4's form
            self._length_bytes = (record[4] & 3) + 1
            sequence_sets, at = nal.listed_units(record, 6, record[5] & 31)
            sets = sequence_sets + nal.listed_units(record, at + 1, int.from_bytes(record[at : at + 1]))[0]
        else:
            self._length_bytes, sets = 0, list(nal.units(record, 0))
        for unit in sets:
            self._read_parameters(unit)

    def read(self, packets: Iterable[av.Packet]) -> Iterator[Picture]:
        previous = 0  # the order of the latest reference picture
        at = self._length_bytes
        for packet in packets:
            head, has_parameters = bytes(memoryview(packet)[at : at + nal.SLICE_HEADER_BYTES]), False
            if not at or not head or head[0] & 31 != _SLICE:
                head, has_parameters = self._first_slice(packet)
            if head[0] & 31 == _IDR_SLICE:
                previous = nal.restarted_order(previous)
            # Parsing costs as much as decoding a small frame, but headers begin in only a few ways.
            word = int.from_bytes(nal.unescaped(head)[:_WORD_BYTES].ljust(_WORD_BYTES, b"\0"))
            layout = self._layouts.get(word >> _AFTER_PREFIX) or self._slice_layout(word)
            if word & layout.field_flag:
                raise NeedsFullDecode  # a single field
            order = previous
            if layout.order_bits:
                order = nal.nearest_order(previous, word >> layout.bits_after_order, layout.order_bits)
            if is_reference := head[0] >= 32:
                previous = order
            yield Picture(packet, order, not packet.is_discard, not (is_reference or has_parameters))

    def _first_slice(self, packet: av.Packet) -> tuple[bytes, bool]:
        """How the packet's first slice begins, and whether parameter sets come before it."""
        has_parameters = False
        for unit in nal.units(packet, self._length_bytes):
            if unit[0] & 31 in (_SLICE, _IDR_SLICE):
                return bytes(unit[: nal.SLICE_HEADER_BYTES]), has_parameters
            if unit[0] & 31 in (_SEQUENCE_SET, _PICTURE_SET):
                has_parameters = True
                self._read_parameters(unit)
        raise NeedsFullDecode

    def _slice_layout(self, word: int) -> _SliceLayout:
        header = Bits(word.to_bytes(_WORD_BYTES))
        is_idr = header.take(8) & 31 == _IDR_SLICE
        header.skip_golombs(2)  # first macroblock, slice type
        sequence = self._sequences.get(self._sequence_ids.get(header.golomb(), -1))
        if sequence is None:
            raise NeedsFullDecode
        follows_from_prefix = header.left >= _AFTER_PREFIX and not is_idr
        header.take(sequence.frame_number_bits + sequence.may_have_fields)
        field_flag = sequence.may_have_fields << header.left
        header.skip_golombs(is_idr)  # its identifier
        header.take(sequence.order_bits)
        layout = _SliceLayout(field_flag, sequence.order_bits, header.left)
        if follows_from_prefix:
            self._layouts[word >> _AFTER_PREFIX] = layout
        return layout

    def _read_parameters(self, unit: memoryview) -> None:
        self._layouts.clear()
        if unit[0] & 31 == _PICTURE_SET:
            bits = nal.payload(unit, 1, nal.SLICE_HEADER_BYTES)
            picture_set = bits.golomb()
            self._sequence_ids[picture_set] = bits.golomb()
        elif unit[0] & 31 == _SEQUENCE_SET:
            bits = nal.payload(unit, 4)  # after the profile, its constraints and the level
            sequence_id = bits.golomb()
            if unit[1] in _HIGH_PROFILES:
                _skip_sample_format(bits)
            self._sequences[sequence_id] = self._read_sequence(bits)

    def _read_sequence(self, bits: Bits) -> _Sequence:
        frame_number_bits, order_type = nal.order_bits(bits), bits.golomb()
        order_bits = nal.order_bits(bits) if order_type == 0 else 0
        if order_type == 1:  # the order follows from a table; some cameras use it, without reordering
            if self._has_b_frames:
                raise NeedsFullDecode
            bits.take(1)
            bits.skip_golombs(2)
            bits.skip_golombs(bits.golomb())
        bits.golomb()  # the number of reference frames
        bits.take(1)  # whether frame numbers may have gaps
        bits.skip_golombs(2)  # width, height
        return _Sequence(frame_number_bits, not bits.take(1), order_bits)


def _skip_sample_format(bits: Bits) -> None:
    """Pass over the chroma format, the bit depths and the scaling lists."""
    is_444 = bits.golomb() == 3
    if is_444 and bits.take(1):
        raise NeedsFullDecode  # colour planes that are coded apart
    bits.skip_golombs(2)
    bits.take(1)
    for number in range((12 if is_444 else 8) if bits.take(1) else 0):
        scale = 8
        for _ in range((16 if number < 6 else 64) if bits.take(1) else 0):
            code = bits.golomb()  # a signed step: 1, -1, 2, -2, ...
            scale = (scale + ((code + 1) // 2 if code % 2 else -code // 2)) % 256
            if not scale:
                break
