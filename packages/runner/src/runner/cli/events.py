"""`predict --timeline`: printing each video's events as they are found."""

import json
import os
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING

import vidsample
from runner.annotations import Record, csv_text
from runner.annotations.csv_writing import EVERY_COLUMN, for_excel, table_text
from runner.cli import labels
from runner.cli.recognizing import RecognizerOptions
from runner.errors import UserError, some
from runner.files import write_output
from runner.notes import Note
from runner.prediction.counts import count_events
from runner.prediction.output import EventsFile
from runner.prediction.records import Count, Segment, segments_of
from runner.prediction.settings import Filters
from runner.progress import say
from runner.terminal import printable

if TYPE_CHECKING:
    from runner.prediction.recognizer import Recognizer


@dataclass(frozen=True)
class Request:
    """What to watch, and where the results go. `form` is "table", "json" or "csv"."""

    places: list[str]
    filters: Filters
    keep: list[Path]
    output: Path | None
    counts: Path | None
    picture: Path | None
    cluster: str | None
    form: str
    overwrite: bool


def find_and_print(
    setup: RecognizerOptions, request: Request, inputs: Sequence[Path | str | None], *, unknown: bool
) -> tuple["Recognizer", bool]:
    """Returns the recogniser, and whether anything couldn't be watched."""
    live = _live_source(request)
    output = None
    if request.output:
        output = EventsFile(request.output, inputs, request.keep, overwrite=request.overwrite)
    if request.cluster:
        from runner.prediction.cluster import connect

        connect(request.cluster).close()  # before minutes of teaching
    recognizer = setup.open(unknown=unknown, reads_more=bool(request.keep))
    if setup.support and recognizer.has_ranges:
        if setup.head or setup.unlabelled or setup.names or setup.descriptions:
            raise UserError(
                "--head, --unlabelled and --names are for trimmed clips, not for a timeline from ranges"
            )
        labels.print_seconds(recognizer.report(setup.window))
    if live:
        records = [_watch_live(recognizer, live, request, output, setup.window)]
        _say_counts(records[0], recognizer, "")
    else:
        from runner.prediction.timeline import watch

        videos = recognizer.find_videos(request.places, digests=False)
        found = watch(
            recognizer,
            videos,
            setup.window,
            request.filters,
            keep=request.keep,
            output=output,
            cluster=request.cluster,
            reading=setup.reading,
        )
        records = list(_printed(found, len(videos), recognizer, request))
    _print_at_end(records, recognizer, request, output, live=bool(live))
    return recognizer, any(record.unreadable for record in records)


def _live_source(request: Request) -> "vidsample.Live | None":
    def source(place: str) -> "vidsample.Live | None":
        if place == "-":
            return vidsample.Live(sys.stdin.buffer)
        if vidsample.Live.is_address(place):
            return vidsample.Live(place)
        with suppress(OSError, ValueError):
            return vidsample.Live(Path(place)) if stat.S_ISFIFO(os.stat(place).st_mode) else None  # noqa: PTH116
        return None

    live = next(filter(None, map(source, request.places)), None)
    if live and (len(request.places) > 1 or request.keep or request.cluster):
        raise UserError(f"{live.name} is live, so is watched alone: with no other video, --keep or --cluster")
    return live


def _watch_live(
    recognizer: "Recognizer",
    source: "vidsample.Live",
    request: Request,
    output: EventsFile | None,
    window: float | None,
) -> Record:
    """Prints each event as it is found, and returns them all."""
    from runner.prediction.live import LiveRun

    run = LiveRun(recognizer.scanner(window, cycles=False), source, request.filters, output)
    if request.form == "csv":
        labels.print_csv(csv_text([], columns=EVERY_COLUMN))
    for news in run:
        if request.form == "csv":
            labels.print_csv(csv_text([news], columns=EVERY_COLUMN, header=False))
        for segment in segments_of(news) if request.form != "csv" else ():
            print(json.dumps(asdict(segment)) if request.form == "json" else _line(segment), flush=True)
    return run.record


def _printed(
    records: Iterable[Record], total: int, recognizer: "Recognizer", request: Request
) -> Iterator[Record]:
    """Each record, once its counts are in the log and, for CSV, its rows are on standard output."""
    for number, record in enumerate(records, 1):
        if request.form == "csv":
            labels.print_csv(csv_text([record], columns=EVERY_COLUMN, header=number == 1))
        if request.form != "table" or request.output or total > 1:
            _say_counts(record, recognizer, f"[{number:,} of {total:,}] " * (total > 1))
        yield record


def _print_at_end(
    records: Sequence[Record],
    recognizer: "Recognizer",
    request: Request,
    output: EventsFile | None,
    *,
    live: bool,
) -> None:
    segments = [segment for record in records for segment in segments_of(record)]
    counts = [count for record in records for count in _counts(record, recognizer)]
    if request.form == "json" and not live:
        print(json.dumps(list(map(asdict, segments)), indent=1))
    elif request.form == "table" and not (live or request.output):
        labels.print_by_video(f"Events by {recognizer.name}", [_cells(one, recognizer) for one in segments])
        labels.print_by_video("Counts", list(map(_count_cells, counts)))
    if partly := [record for record in records if record.unreadable]:
        names = some(record.video for record in partly)
        say(Note("unwatched", f"The counts lack the time that couldn't be watched, in {names}."))
    if output:
        say(Note("written", f"Wrote the events to {some(output.files)}."))
    if request.counts:
        text = table_text([one.name for one in fields(Count)], (vars(count).values() for count in counts))
        write_output(request.counts, for_excel(text), overwrite=request.overwrite)
    if request.picture:
        from runner.summaries.ethogram import draw_ethogram

        draw_ethogram(records, request.picture, overwrite=request.overwrite)


def _counts(record: Record, recognizer: "Recognizer") -> list[Count]:
    return count_events(segments_of(record), recognizer.classes, [record.video], record.subjects)


def _say_counts(record: Record, recognizer: "Recognizer", prefix: str) -> None:
    counts = _counts(record, recognizer)
    if not counts:
        say(Note("unreadable", f"{prefix}{record.video} can't be watched: {record.unreadable[0].cause}"))
    for subject in dict.fromkeys(count.subject for count in counts):
        own = [count for count in counts if count.subject == subject]
        text = ", ".join(f"{count.count} {count.label} ({count.seconds:.1f} s)" for count in own)
        text += f"; {own[0].unwatched:.1f} s couldn't be watched" * bool(own[0].unwatched)
        say(Note("counts", f"{prefix}{record.video}{subject and f', {subject}'}: {text}".replace("\n", " ")))


def _cells(segment: Segment, recognizer: "Recognizer") -> dict[str, object]:
    is_known = segment.label in recognizer.classes and segment.probability is not None
    return {
        "video": segment.video,
        "subject": segment.subject,
        "start": _clock(segment.start),
        "end": _clock(segment.end),
        "label": segment.label,
        "probability": "checked"
        if segment.origin == "person"
        else f"{segment.probability:.2f}"
        if is_known
        else None,
        "cycles": None if segment.cycles is None else f"{segment.cycles:g}",
        "error": segment.error,
    }


def _count_cells(count: Count) -> dict[str, object]:
    return {
        "video": count.video,
        "subject": count.subject,
        "label": count.label,
        "count": str(count.count),
        "seconds": f"{count.seconds:.1f}",
        "seconds not watched": f"{count.unwatched:.1f}" if count.unwatched else None,
    }


def _line(segment: Segment) -> str:
    what = (
        f"not watched: {segment.error}" if segment.error else f"{segment.label} ({segment.probability:.2f})"
    )
    when = f"{_clock(segment.start)} to {_clock(segment.end)}" if segment.end is not None else ""
    return printable("  ".join(filter(None, (when, segment.subject, what))))


def _clock(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    minutes, tenths = divmod(round(10 * seconds), 600)
    return f"{minutes}:{tenths / 10:04.1f}"
