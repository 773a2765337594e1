"""Finding the events in long videos: from one file to an archive."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from runner.annotations import Reading, Record
from runner.datasets.clips import Clip
from runner.datasets.loading import FilePath
from runner.errors import UserError, counted
from runner.notes import Note
from runner.prediction.archive import scan_videos
from runner.prediction.corrections import Corrections
from runner.prediction.journal import Journal
from runner.prediction.output import EventsFile
from runner.prediction.recognizer import Recognizer
from runner.prediction.records import Segment, segments_of
from runner.prediction.saved import Saved
from runner.prediction.scanner import Scanner
from runner.prediction.settings import Filters, size_of
from runner.progress import say


def timeline(
    recognizer: Recognizer,
    video: FilePath | Iterable[FilePath],
    window: float | None = None,
    *,
    min_length: float = 0,
    threshold: float = 0,
    keep: FilePath | Iterable[FilePath] = (),
    output: FilePath | None = None,
    overwrite: bool = False,
    cluster: str | None = None,
    reading: Reading | None = None,
) -> list[Segment]:
    """The events in a video, or in several, in order of time. Background gives none.

    A video or a part of one that can't be read gives a segment with an `error`, and stops nothing.

    Args:
        video: a file, a folder of them, or a list of these.
        window: watch through windows of this many seconds, each embedded as a clip, and not frame by frame.
        min_length: leaves out guesses shorter than this, in seconds.
        threshold: leaves out guesses whose probability is lower than this.
        keep: files of people's corrections, which replace the guesses wherever a person has watched.
            Corrections that the recogniser was taught, or that `output` holds, are kept anyway.
        output: a file to write the events to as each video ends. If the run is killed, the same call goes on
            with the videos that are left.
        overwrite: replace `output` whoever wrote it, and whatever it holds.
        cluster: the address of a Dask scheduler, whose workers then do the watching.
        reading: how to read the files to `keep`.
    """
    filters, keep = Filters(min_length, threshold), [keep] if isinstance(keep, str | os.PathLike) else keep
    files, videos = list(map(Path, keep)), recognizer.find_videos(video, digests=False)
    target = (
        None
        if output is None
        else EventsFile(Path(output), [one.path for one in videos], files, overwrite=overwrite)
    )
    records = watch(
        recognizer, videos, window, filters, keep=files, output=target, cluster=cluster, reading=reading
    )
    return [segment for record in records for segment in segments_of(record)]


def watch(
    recognizer: Recognizer,
    videos: Sequence[Clip],
    window: float | None,
    filters: Filters,
    *,
    keep: Sequence[Path] = (),
    output: EventsFile | None = None,
    cluster: str | None = None,
    reading: Reading | None = None,
) -> Iterator[Record]:
    """`timeline`, as each video's record when that video is done. `recognizer.find_videos` gives `videos`."""
    tracks = recognizer.subjects.tracks
    if tracks and len(videos) > 1 and tracks.is_file() and tracks.suffix.lower() != ".slp":
        raise UserError(f"{tracks} holds one video's tracks; for several videos, give a folder of tracks")
    taught = recognizer.taught.labels.recordings if recognizer.taught else {}
    taught_at = recognizer.taught.saved_at if isinstance(recognizer.taught, Saved) else math.inf
    corrections = Corrections(output.earlier if output else None, taught, keep, reading or {}, taught_at)
    scanner = recognizer.scanner(window)
    journal = Journal(output.path, scanner.fingerprint()) if output else None
    records: list[Record] = []
    for video, found in zip(videos, _guesses(scanner, videos, journal, cluster), strict=True):
        guesses = replace(found, events=list(filter(filters.keeps, found.events)), size=size_of(video.path))
        record = corrections.over(video, guesses)
        if output:
            records.append(record)
            if len(records) < len(videos):
                output.update(lambda: [*records, *corrections.of_other_videos()])
        yield record
    corrections.say_what_was_kept()
    if output and journal:
        output.write([*records, *corrections.of_other_videos()])
        journal.delete()


def _guesses(
    scanner: Scanner, videos: Sequence[Clip], journal: Journal | None, cluster: str | None
) -> Iterator[Record]:
    """Each video's record: from the journal, or else found now and noted there."""
    done = [journal.find(video) if journal else None for video in videos]
    left = [video for video, record in zip(videos, done, strict=True) if record is None]
    if len(left) < len(videos):
        finished = counted(len(videos) - len(left), "video")
        say(Note("resumed", f"An earlier run did {finished}. Going on with the other {len(left):,}."))
    with closing(scan_videos(scanner, left, cluster)) as scanned:
        for video, earlier in zip(videos, done, strict=True):
            record = earlier or next(scanned)
            if journal and not earlier and record.duration is not None:  # one that didn't open is tried again
                journal.add(video, record)
            yield record
