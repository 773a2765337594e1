"""A dataset as a file: a table of whole videos or of ranges, or any other file of annotations."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from runner.annotations import Event, Reading, locate, read_ranges
from runner.annotations.text import loosely
from runner.datasets.clips import PART_NAMES, Clip, Dataset, user_path
from runner.datasets.manifest_records import EXTRA, check_marks, fit_marks, missing_videos
from runner.datasets.sources import recognised_source
from runner.errors import UserError
from runner.files.home import expand_home
from runner.notes import Note
from runner.params import Data
from runner.terminal import valid_text


def reading_of(data: Data) -> Reading:
    """The settings of `data` that say how to read annotations."""
    return {
        "fps": data.fps,
        "tiers": data.tier,
        "video": data.video,
        "columns": data.column,
        "video_folder": data.video_folder,
        "lengths": data.length,
    }


def read_manifest(path: Path, data: Data, *, complete: bool = True) -> Dataset:
    """A clip for each range that a person marked. With `complete`, every video must be found."""
    read = read_ranges(path, whole_clips=True, extra=EXTRA, **reading_of(data))
    marks = [event for event in read.events if not event.is_guess]
    if all(mark.is_point for mark in marks):
        why = ": its events are a model's guesses, or have no length" * bool(read.events)
        raise UserError("\n  ".join([f"{path} lists no clips{why}", *read.notes]))
    records = {
        video: one for video, one in read.records.items() if any(not mark.is_point for mark in one.marks)
    }
    located = locate(replace(read, records=records), data.video_folder)
    files = located.found
    if located.missing and (complete or not files):
        raise missing_videos(data.videos, located.missing)
    for record in records.values():
        check_marks(path, record)
    ranged = {
        video: records[video]
        for video in files
        if any("whole" not in one.extra for one in records[video].marks)
    }
    fitted, cut = fit_marks(path, ranged, files, data) if ranged else ({}, [])
    homes = [path.parent, *([user_path(data.video_folder)] if data.video_folder else [])]
    names = {video: _name(video, file, homes) for video, file in files.items()}
    clips = [
        _clip(mark, files[video].absolute(), names[video])
        for video in sorted(files, key=names.__getitem__)
        for mark in fitted.get(video, records[video]).marks
        if not mark.is_point
    ]
    notes = [
        Note(one.code, valid_text(one.replace(str(path), path.name)).rstrip(".") + ".") for one in read.notes
    ]
    dataset = Dataset(
        valid_text(path.stem),
        tuple(clips),
        missing=tuple(f"{video} ({cause})" for video, cause in located.missing.items()),
        notes=(*notes, *(note for note in located.notes if note.code != "moved-videos")),
    )
    remarks = {
        ("moved-videos", "Found under another path"): [
            f"{video} as {name}" for video, name in names.items() if name != video.replace("\\", "/")
        ],
        ("whole-videos", "Rows with no times, which stand for whole videos"): [
            mark.place for mark in marks if ranged and "whole" in mark.extra
        ],
        ("cut-to-fit", "Ranges that ran past the end of their video, and were cut to fit"): cut,
        ("points", "Point events, which make no clip"): [mark.place for mark in marks if mark.is_point],
        ("guesses", "Events that nobody has reviewed, so not used"): [
            one.place for one in read.events if one.is_guess
        ],
        ("no-ranges", "Videos with no range, so not used"): [
            video for video in read.videos if video not in records
        ],
    }
    for note, about in remarks.items():
        dataset = dataset.naming(Note(*note), about)
    return dataset


def _name(video: str, file: Path, homes: Sequence[Path]) -> str:
    """The video as the file names it or, if it was found elsewhere, where that is."""
    written, whole = video.replace("\\", "/"), file.absolute()
    homes = [home.absolute() for home in homes]
    if any(whole == home / expand_home(written) for home in homes):
        return written
    home = next((home for home in homes if whole.is_relative_to(home)), None)
    return valid_text((whole.relative_to(home) if home and file.as_posix() != written else file).as_posix())


def _clip(mark: Event, file: Path, name: str) -> Clip:
    source = loosely(mark.extra.get("source", "")) or None  # two spellings taken for two sources would leak
    clip = Clip(file, name, mark.label, source, PART_NAMES.get(mark.extra.get("split", "").lower()))
    if "whole" in mark.extra:
        return clip
    name, source = f"{name} [{mark.start:.10g}-{mark.end:.10g} s]", source or recognised_source(clip) or name
    return replace(clip, name=name, source=source, start=mark.start, end=mark.end)
