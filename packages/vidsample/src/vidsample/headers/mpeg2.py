"""Display order of MPEG-1 and MPEG-2: a reference picture waits for the B-pictures that follow it."""

import re
from collections.abc import Iterable, Iterator

import av

from vidsample.errors import NeedsFullDecode
from vidsample.headers.pictures import Headers, Picture

_PICTURE = re.compile(b"\x00\x00\x01\x00.(.)", re.DOTALL)  # ISO/IEC 13818-2, 6.2.3
_NEW_MATRICES = re.compile(b"\x00\x00\x01\xb5[\x30-\x3f]")  # they stay in force for later pictures
_B = 3


class Mpeg2Headers(Headers):
    def read(self, packets: Iterable[av.Packet]) -> Iterator[Picture]:
        references = 0
        for packet in packets:
            header = _PICTURE.search(memoryview(packet))
            if header is None:
                raise NeedsFullDecode
            is_b = header[1][0] >> 3 & 7 == _B
            references += not is_b
            is_skippable = is_b and not _NEW_MATRICES.search(memoryview(packet))
            yield Picture(packet, references - is_b / 2, not packet.is_discard, is_skippable)
