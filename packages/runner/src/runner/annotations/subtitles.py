"""Writing ranges as WebVTT subtitles, which any player shows over the video."""

import html
from collections.abc import Sequence

from webvtt import Caption, WebVTT

from runner.annotations.ranges import Range


def webvtt_text(ranges: Sequence[Range]) -> str:
    """A cue for each range of one video. Labels are escaped, since a cue may hold markup."""
    captions = []
    for one in ranges:
        start = round(one.start * 1000)
        end = max(round(one.end * 1000), start + 1)
        captions.append(Caption(_stamp(start), _stamp(end), html.escape(one.label, quote=False)))
    return str(WebVTT(captions=captions).content)


def _stamp(ms: int) -> str:
    return f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}.{ms % 1000:03}"
