"""Display order of HEVC, from the picture order count (ITU-T H.265, 7.3.2, 7.3.6 and 8.3.1)."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import av

from vidsample.errors import NeedsFullDecode
from vidsample.headers import nal
from vidsample.headers.bits import Bits
from vidsample.headers.pictures import Headers, Picture

# Types of NAL unit
_SLICES = range(22)
_UNUSED_IN_OWN_LAYER = range(0, 16, 2)  # only pictures of a higher temporal layer may refer to these
_LEADING = range(6, 10)  # shown before the keyframe that they follow
_RANDOM_ACCESS = range(16, 22)
_RESTARTING = range(16, 21)
_IDR = (19, 20)
_SEQUENCE_SET, _PICTURE_SET = 33, 34

_PROFILE_BITS, _LEVEL_BITS = 88, 8


class _Sequence(NamedTuple):
    order_bits: int
    top_layer: int


class _PictureSet(NamedTuple):
    sequence_id: int
    has_output_flag: bool
    reserved_bits: int


class HevcHeaders(Headers):
    def __init__(self, decoder: av.VideoCodecContext) -> None:
        self._sequences: dict[int, _Sequence] = {}
        self._picture_sets: dict[int, _PictureSet] = {}
        record = decoder.extradata or b""
        if len(record) > 22 and any(record[:2]):  # MP4's form
            self._length_bytes, sets, at = (record[21] & 3) + 1, [], 23
            for _ in range(record[22]):
                found, at = nal.listed_units(record, at + 3, int.from_bytes(record[at + 1 : at + 3]))
                sets += found
        else:
            self._length_bytes, sets = 0, list(nal.units(record, 0))
        for unit in sets:
            self._read_parameters(unit)

    def read(self, packets: Iterable[av.Packet]) -> Iterator[Picture]:
        previous = 0  # the order of the latest picture that later ones count from
        for packet in packets:
            unit, has_parameters = self._first_slice(packet)
            kind, layer = unit[0] >> 1, (unit[1] & 7) - 1
            if kind in _RESTARTING:
                previous = nal.restarted_order(previous)
            header = nal.payload(unit, 2, nal.SLICE_HEADER_BYTES)
            sequence = self._skip_to_order(header, kind)
            low_bits = 0 if kind in _IDR else header.take(sequence.order_bits)
            order = nal.nearest_order(previous, low_bits, sequence.order_bits)
            if layer == 0 and kind not in _LEADING and kind not in _UNUSED_IN_OWN_LAYER:
                previous = order
            is_skippable = kind in _UNUSED_IN_OWN_LAYER and layer == sequence.top_layer and not has_parameters
            yield Picture(packet, order, not packet.is_discard, is_skippable)

    def _first_slice(self, packet: av.Packet) -> tuple[memoryview, bool]:
        """The packet's first slice, and whether parameter sets come before it."""
        has_parameters = False
        for unit in nal.units(packet, self._length_bytes):
            if unit[0] >> 1 in _SLICES:
                return unit, has_parameters
            has_parameters |= unit[0] >> 1 in (_SEQUENCE_SET, _PICTURE_SET)
            self._read_parameters(unit)
        raise NeedsFullDecode

    def _skip_to_order(self, header: Bits, kind: int) -> _Sequence:
        is_first_slice = header.take(1)
        header.take(kind in _RANDOM_ACCESS)
        picture_set = self._picture_sets.get(header.golomb())
        if not is_first_slice or picture_set is None or picture_set.sequence_id not in self._sequences:
            raise NeedsFullDecode
        header.take(picture_set.reserved_bits)
        header.golomb()  # slice type
        if picture_set.has_output_flag and not header.take(1):
            raise NeedsFullDecode  # a picture that is never shown
        return self._sequences[picture_set.sequence_id]

    def _read_parameters(self, unit: memoryview) -> None:
        kind, is_base_layer = unit[0] >> 1, not (unit[0] & 1 or unit[1] >> 3)
        if kind == _PICTURE_SET and is_base_layer:
            bits = nal.payload(unit, 2, nal.SLICE_HEADER_BYTES)
            picture_set, sequence_id = bits.golomb(), bits.golomb()
            bits.take(1)  # whether slices may depend on each other
            self._picture_sets[picture_set] = _PictureSet(sequence_id, bool(bits.take(1)), bits.take(3))
        elif kind == _SEQUENCE_SET and is_base_layer:
            self._read_sequence(nal.payload(unit, 2))

    def _read_sequence(self, bits: Bits) -> None:
        bits.take(4)  # the video parameter set
        top_layer = bits.take(3)
        bits.take(1 + _PROFILE_BITS + _LEVEL_BITS)
        if top_layer:  # eight pairs of flags say which layers have a profile and a level of their own
            sizes = [_PROFILE_BITS * bits.take(1) + _LEVEL_BITS * bits.take(1) for _ in range(8)]
            bits.take(sum(sizes[:top_layer]))
        sequence_id = bits.golomb()
        if bits.golomb() == 3 and bits.take(1):
            raise NeedsFullDecode  # colour planes that are coded apart
        bits.skip_golombs(2)  # width, height
        bits.skip_golombs(4 * bits.take(1))  # cropping
        bits.skip_golombs(2)  # bit depths
        self._sequences[sequence_id] = _Sequence(nal.order_bits(bits), top_layer)
