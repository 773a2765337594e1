"""A file of annotations as records of videos that open: found, measured, and with events that fit them."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import vidsample
from runner.annotations import VIDEO_END, Annotations, Event, Reading, Record, locate, read_ranges
from runner.annotations.pairing import one_record_each
from runner.datasets.clips import PART_NAMES, Clip
from runner.datasets.digests import with_digests
from runner.datasets.probing import durations
from runner.datasets.workers import Unreadable
from runner.errors import UserError, listing, some
from runner.notes import Note
from runner.params import Decoding

EXTRA = ("source", "split")  # the columns that are kept in each event's `extra`
_MOST_SHOWN = 8  # faults in one message


def load_records(
    path: str | Path,
    *,
    skip_missing: bool = False,
    teaching: bool = False,
    decoding: Decoding | None = None,
    **reading: Unpack[Reading],
) -> Annotations:
    """`read_ranges`, with each record under its video's absolute path, and marks that fit the video.

    A row with a label and no times is an event as long as its video, with `extra["whole"]`. With `teaching`,
    a video of which there are only guesses needn't be there.
    """
    read = read_ranges(path, teaching=teaching, whole_clips=True, extra=EXTRA, **reading)
    located = locate(read, reading.get("video_folder"))
    missing = {
        video: why
        for video, why in located.missing.items()
        if not teaching or read.records[video].seen_by_person
    }
    if missing and not (skip_missing and located.found):
        raise missing_videos(read.path, missing)
    found = one_record_each({video: read.records[video] for video in located.found}, located.found)
    renamed = (record.renamed(str(located.found[video].absolute())) for video, record in found.items())
    records = {record.video: record for record in renamed}
    for record in records.values():
        check_marks(read.path, record)
    fitted, cut = fit_marks(
        read.path, records, {name: Path(name) for name in records}, decoding or Decoding()
    )
    notes = [*read.notes, *located.notes]
    if missing:
        notes.append(Note("missing", f"Listed, but missing ({len(missing)}): {some(missing, 4)}."))
    if cut:
        notes.append(
            Note(
                "cut-to-fit", f"Ranges that ran past the end of their video were cut to fit: {some(cut, 4)}."
            )
        )
    return replace(read, records=fitted, notes=notes)


def missing_videos(path: Path | str, missing: Mapping[str, str]) -> UserError:
    """The error for videos that a file lists and that weren't found, each with its cause."""
    return UserError(
        f"listed, but not found in {path}: {_first(missing)}\nCorrect the paths, say where the videos are"
        " with `video_folder` or --video-folder, or go on with `skip_missing` or --skip-missing"
    )


def check_marks(path: Path, record: Record) -> None:
    """Refuse a split that is none, and a whole video that is listed twice in different ways."""
    for mark in record.marks:
        if (split := mark.extra.get("split")) is not None and split.lower() not in PART_NAMES:
            cause = f"split must be train, val or test, got {split!r}" if split else "the split is empty"
            raise UserError(f"{path}, {mark.place}: {cause}")
    whole = [mark for mark in record.marks if mark.end == VIDEO_END]
    if len({(mark.label, *mark.extra.values()) for mark in whole}) > 1:
        first, *_, last = sorted(whole, key=lambda mark: (len(mark.place), mark.place))
        raise UserError(
            f"{path}, {last.place}: {last.video} has another label, source or split in {first.place}"
        )


def fit_marks(
    path: Path, records: Mapping[str, Record], files: Mapping[str, Path], decoding: Decoding
) -> tuple[dict[str, Record], list[str]]:
    """The records with their videos' lengths, and the places of the marks that had to be cut to fit.

    A video that can't be read stays as it is: decoding will report it.
    """
    clips = with_digests(
        [Clip(files[video], video, "") for video, one in records.items() if one.seen_by_person]
    )
    fitted, faults, cut = dict(records), {}, []
    for clip, duration in zip(clips, durations(clips, decoding), strict=True):
        if isinstance(duration, Unreadable):
            continue
        marks: list[Event] = []
        for mark in records[clip.name].marks:
            try:
                if mark.end > duration and mark.end != VIDEO_END and not mark.is_point:
                    vidsample.check_range(mark.start, mark.end, duration)
                    cut.append(mark.place)
                elif mark.start > duration + 1:
                    raise ValueError(f"the point at {mark.start:g} s is past the video's end, {duration:g} s")
                marks.append(
                    mark
                    if mark.end <= duration
                    else replace(mark, start=min(mark.start, duration), end=duration)
                )
            except ValueError as error:
                faults[f"{mark.place}, {Path(mark.video).name}"] = str(error)
        fitted[clip.name] = replace(
            records[clip.name], events=[*marks, *records[clip.name].guesses], duration=duration
        )
    if faults:
        raise UserError(f"{path}, {_first(faults)}")
    return fitted, cut


def _first(causes: Mapping[str, str]) -> str:
    """The first cause, and the next few on lines of their own."""
    (name, cause), *others = causes.items()
    more = f"\n  and {len(causes) - _MOST_SHOWN} more" if len(causes) > _MOST_SHOWN else ""
    return f"{name}: {cause}{listing(dict(others[: _MOST_SHOWN - 1]))}{more}"
