"""Printing predictions, events, and how far to trust them."""

import csv
import io
import json
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from runner.cli.printing import print_table
from runner.datasets.clips import grouped
from runner.errors import some
from runner.files import as_text, write_output
from runner.prediction.records import Count, Prediction, Report, Segment, Trust
from runner.progress import say
from runner.terminal import printable

if TYPE_CHECKING:
    from runner.prediction.recognizer import Recognizer

_LABEL_COLUMNS = ("video", "model", "label", "probability", "closest", "nearest", "error")
_EVENT_COLUMNS = ("video", "start", "end", "label", "probability", "model", "error")
_COUNT_COLUMNS = ("video", "label", "count", "seconds")


def print_labels(rows: Sequence[Prediction], recognizer: "Recognizer", form: str) -> None:
    """`form` is "table", "json" or "csv"."""
    if form == "json":
        print(json.dumps([asdict(row) for row in rows], indent=1))
    elif form == "csv":
        cells = (vars(row) | {"nearest": "; ".join(clip.video for clip in row.nearest)} for row in rows)
        _print_csv(_LABEL_COLUMNS, cells)
    else:
        nearest = ({"nearest support clips": [c.video for c in row.nearest[:2]]} for row in rows)
        _print_by_video(
            f"Labels by {recognizer.name}",
            [
                _label(row, recognizer) | more | {"error": row.error}
                for row, more in zip(rows, nearest, strict=True)
            ],
        )


def print_events(
    segments: Sequence[Segment],
    counts: Sequence[Count],
    recognizer: "Recognizer",
    form: str,
    file: Path | None,
) -> None:
    """The events, then their counts: beside JSON or CSV, on standard error. `file` gets the counts as CSV."""
    if form == "table":
        times = ({"video": s.video, "start": _clock(s.start), "end": _clock(s.end)} for s in segments)
        rows = [
            when | _label(s, recognizer) | {"error": s.error} for when, s in zip(times, segments, strict=True)
        ]
        _print_by_video(f"Events by {recognizer.name}", rows)
        _print_by_video(
            "Counts", [vars(c) | {"count": str(c.count), "seconds": f"{c.seconds:.1f}"} for c in counts]
        )
    else:
        by_video = grouped(counts, lambda count: count.video)
        if form == "json":
            print(json.dumps(list(map(asdict, segments)), indent=1))
        else:  # a row with no times tells `review` and `score` that a video was watched, and had no event
            shown = {segment.video for segment in segments}
            empty = [Segment(video, recognizer.name) for video in by_video if video not in shown]
            _print_csv(_EVENT_COLUMNS, map(vars, [*segments, *empty]))
        for video, own in by_video.items():
            say(printable(f"{video}: " + ", ".join(f"{c.count} {c.label} ({c.seconds:.1f} s)" for c in own)))
    if partly := dict.fromkeys(s.video for s in segments if s.error and s.end is not None):
        say(f"The counts lack the parts that can't be read, in {some(partly)}.")
    if file:  # the byte order mark tells Excel that it is UTF-8
        write_output(file, "\ufeff" + _csv(_COUNT_COLUMNS, map(vars, counts)))


def print_trust(trust: Trust) -> None:
    """On standard error."""
    if trust.accuracy is not None:
        unit = "each one's source" if trust.knows_sources else "each one in turn"
        say(f"{trust.accuracy:.0f}% of {trust.clips} support clips get their label with {unit} left out.")
    if trust.confusions:
        say(f"Confused: {some(f'{true} as {given} ({times})' for true, given, times in trust.confusions)}.")
    if trust.unchecked:
        say(f"It takes clips from two sources to check a class; not checked: {some(trust.unchecked)}.")


def print_suggestions(videos: Sequence[str]) -> None:
    """On standard error."""
    say("Labelling these next would help most:" + "".join(f"\n  {video}" for video in videos))


def print_report(report: Report, folder: Path, *, as_json: bool) -> None:
    """What `teach` found."""
    if as_json:
        print(json.dumps(asdict(report), indent=1))
    else:
        rows = [
            (one.label, one.examples, "" if one.score is None else f"{one.score:.0f}", "yes" * one.needs_more)
            for one in report.classes
        ]
        title = "It takes two recordings or sources to check it; add one to see how well it does"
        if report.score is not None:
            frames = "" if report.frame_accuracy is None else f", frame accuracy {report.frame_accuracy:.0f}%"
            title = f"On left-out sources: {report.measure} {report.score:.0f}%{frames}"
        print_table(title, ["class", "examples", f"{report.measure}, %", "needs more examples"], rows)
    say(f"Saved {folder}. Use it with `runner predict --model {folder}`.")


def _print_by_video(title: str, rows: Sequence[dict[str, object]]) -> None:
    """Without the columns that are empty. The folder that all videos share goes into the title."""
    if not rows:
        return print(f"{title}: none")
    videos = [str(row["video"]) for row in rows]
    folders = (str(folder) for folder in Path(videos[0]).parents)
    folder = next((one for one in folders if all(video.startswith(one + os.sep) for video in videos)), "")
    rows = [row | {"video": str(row["video"]).removeprefix(folder and folder + os.sep)} for row in rows]
    shown = [name for name in rows[0] if any(row[name] for row in rows)]
    return print_table(
        title + (folder and f", in {folder}"), shown, ([row[name] for name in shown] for row in rows)
    )


def _print_csv(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    """A file or a pipe gets names as they are, and a terminal gets their control codes spelled out."""
    text = _csv(columns, rows)
    print(printable(text, lines=True) if sys.stdout.isatty() else text, end="")


def _csv(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    for row in rows:
        writer.writerow(as_text(cell) if isinstance(cell, str) else cell for cell in map(row.get, columns))
    return text.getvalue()


def _label(row: Prediction | Segment, recognizer: "Recognizer") -> dict[str, object]:
    is_known = row.label in recognizer.classes
    return {
        "video": row.video,
        "label": row.label,
        "probability": f"{row.probability:.2f}" if is_known else None,
    }


def _clock(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    minutes, tenths = divmod(round(10 * seconds), 600)
    return f"{minutes}:{tenths / 10:04.1f}"
