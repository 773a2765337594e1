"""Printing predictions, and how far to trust them."""

import json
import os
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from runner.annotations.csv_writing import for_excel, table_text
from runner.cli.printing import print_table
from runner.errors import some
from runner.files import write_output
from runner.notes import Note
from runner.prediction.records import LeaveOneOutReport, Prediction, Report, Seconds
from runner.progress import say
from runner.terminal import printable

if TYPE_CHECKING:
    from runner.prediction.recognizer import Recognizer

_COLUMNS = ("video", "model", "label", "probability", "closest", "nearest", "error")


def print_labels(rows: Sequence[Prediction], recognizer: "Recognizer", form: str) -> None:
    """`form` is "table", "json" or "csv"."""
    if form == "json":
        print(json.dumps([asdict(row) for row in rows], indent=1))
    elif form == "csv":
        print_csv(_labels_csv(rows))
    else:
        cells: list[dict[str, object]] = [
            {
                "video": row.video,
                "label": row.label,
                "probability": f"{row.probability:.2f}" if row.label in recognizer.classes else None,
                "nearest support clips": [clip.video for clip in row.nearest[:2]],
                "error": row.error,
            }
            for row in rows
        ]
        print_by_video(f"Labels by {recognizer.name}", cells)


def write_labels(rows: Sequence[Prediction], path: Path, *, overwrite: bool) -> None:
    """As a CSV that Excel opens."""
    write_output(path, for_excel(_labels_csv(rows)), overwrite=overwrite)


def print_trust(trust: LeaveOneOutReport) -> None:
    """On standard error."""
    if trust.accuracy is not None:
        unit = "each one's source" if trust.knows_sources else "each one in turn"
        text = f"{trust.accuracy:.0f}% of {trust.clips} support clips get their label with {unit} left out."
        say(Note("accuracy", text))
    if trust.confusions:
        pairs = (f"{true} as {given} ({times})" for true, given, times in trust.confusions)
        say(Note("confusions", f"Confused: {some(pairs)}."))
    if trust.unchecked:
        text = f"It takes clips from two sources to check a class; not checked: {some(trust.unchecked)}."
        say(Note("unchecked", text))


def print_suggestions(videos: Sequence[str]) -> None:
    """On standard error."""
    say(
        Note("suggestions", "Labelling these next would help most:" + "".join(f"\n  {one}" for one in videos))
    )


def print_report(report: Report, folder: Path, *, as_json: bool) -> None:
    """What `teach` found."""
    if as_json:
        print(json.dumps(asdict(report), indent=1))
        print_seconds(report)
    else:
        rows = [
            (one.label, one.examples, "" if one.score is None else f"{one.score:.0f}", "yes" * one.needs_more)
            for one in report.classes
        ]
        if report.seconds:
            print(_seconds_text(report.seconds))
        print_table(
            _title(report), ["class", "examples", f"{report.measure}, %", "needs more examples"], rows
        )
    say(Note("saved", f"Saved {folder}. Use it with `runner predict --model {folder}`."))


def print_seconds(report: Report) -> None:
    """How the marked recordings' time was taken, on standard error."""
    if report.seconds:
        say(Note("seconds", _seconds_text(report.seconds)))


def print_by_video(title: str, rows: Sequence[dict[str, object]]) -> None:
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


def print_csv(text: str) -> None:
    """A file or a pipe gets names as they are, and a terminal gets their control codes spelled out."""
    print(printable(text, lines=True) if sys.stdout.isatty() else text, end="", flush=True)


def _labels_csv(rows: Sequence[Prediction]) -> str:
    cells = (vars(row) | {"nearest": "; ".join(clip.video for clip in row.nearest)} for row in rows)
    return table_text(_COLUMNS, ([row[name] for name in _COLUMNS] for row in cells))


def _title(report: Report) -> str:
    if report.score is None:
        return "How well it does can't be estimated from so few examples; mark more of each class"
    interval = " (95% interval: {:.0f} to {:.0f})".format(*report.interval) if report.interval else ""
    frames = "" if report.frame_accuracy is None else f", frame accuracy {report.frame_accuracy:.0f}%"
    return f"On examples that were left out: {report.measure} {report.score:.0f}%{interval}{frames}"


def _seconds_text(seconds: Seconds) -> str:
    text = (
        f"Taken as action: {seconds.action:,.1f} s. As background: {seconds.background:,.1f} s. "
        f"As unknown, and so not learned from: {seconds.unknown:,.1f} s."
    )
    return text + f" Unreadable or held back: {seconds.unreadable:,.1f} s." * (seconds.unreadable >= 0.05)
