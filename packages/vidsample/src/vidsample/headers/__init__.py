"""Read from each packet's header where its frame belongs in display order, without decoding it.

Timestamps can't be trusted for this: AVI and raw streams have none, and some cameras write wrong ones.
"""

import av

from vidsample.errors import NeedsFullDecode
from vidsample.headers.h264 import H264Headers
from vidsample.headers.hevc import HevcHeaders
from vidsample.headers.mpeg2 import Mpeg2Headers
from vidsample.headers.mpeg4 import Mpeg4Headers
from vidsample.headers.pictures import Headers, Picture, Vp8Headers, in_numbered_frames

__all__ = ["Headers", "Picture", "headers_for", "in_numbered_frames"]

_BY_CODEC: dict[str, type[Headers]] = {
    "av1": Headers,
    "h264": H264Headers,
    "hevc": HevcHeaders,
    "mpeg1video": Mpeg2Headers,
    "mpeg2video": Mpeg2Headers,
    "mpeg4": Mpeg4Headers,
    "vp8": Vp8Headers,
    "vp9": Headers,
}


def headers_for(decoder: av.VideoCodecContext) -> Headers:
    """The header reader for a stream. Raises `NeedsFullDecode` if only decoding can tell what is shown."""
    if decoder.pix_fmt == "pal8":
        raise NeedsFullDecode  # a palette is delivered once, and not again after a seek
    if decoder.codec.canonical_name in _BY_CODEC:
        return _BY_CODEC[decoder.codec.canonical_name](decoder)
    if decoder.codec.intra_only:
        return Headers(decoder)
    raise NeedsFullDecode
