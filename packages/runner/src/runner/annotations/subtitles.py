"""Writing events as WebVTT subtitles, which any player shows over the video."""

import html

from webvtt import Caption, WebVTT

from runner.annotations.record import Record

POINT_SHOWN = 0.5  # seconds for which a point event stays on screen


def webvtt_text(record: Record) -> str:
    """A cue for each event. Labels are escaped, since a cue may hold markup. Guesses are named so."""
    captions = []
    for number, event in enumerate(record.events, 1):
        start = round(event.start * 1000)
        end = max(round((event.end + POINT_SHOWN * event.is_point) * 1000), start + 1)
        text = html.escape(f"{event.subject}: {event.label}" if event.subject else event.label, quote=False)
        name = f"unreviewed-{number}" if event.is_guess else None
        captions.append(Caption(_stamp(start), _stamp(end), " ".join(text.split()), name))
    return str(WebVTT(captions=captions).content)


def _stamp(ms: int) -> str:
    return f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}.{ms % 1000:03}"
