"""Timelines as a picture."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

from runner.files import atomic_output
from runner.prediction.records import UNKNOWN, Segment
from runner.terminal import printable


def draw_timelines(segments: Sequence[Segment], path: Path, unknown: str | None = UNKNOWN) -> None:
    """A panel for each video, and a row for each label. The file's suffix says in which format."""
    timed = [
        (printable(s.video), printable(s.label or "unreadable"), s.start or 0, s.end)
        for s in segments
        if s.end is not None
    ]
    videos = list(dict.fromkeys(video for video, *_ in timed))
    labels = sorted({label for _, label, *_ in timed}, key=lambda label: (label == unknown, label))
    with mpl.rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(10, max(len(videos), 1) * (1 + 0.3 * len(labels))), layout="constrained")
        for number, video in enumerate(videos, 1):
            axes = figure.add_subplot(len(videos), 1, number, title=f"{video}, by {segments[0].model}")
            for row, label in enumerate(labels):
                bars = [(start, end - start) for *key, start, end in timed if key == [video, label]]
                axes.broken_barh(bars, (row - 0.4, 0.8), color="0.7" if label == unknown else f"C{row}")
            axes.set_yticks(range(len(labels)), labels)
            axes.set(xlabel="seconds", ylim=(len(labels) - 0.5, -0.5), xmargin=0)
        with atomic_output(path) as scratch:
            figure.savefig(scratch, dpi=110)
