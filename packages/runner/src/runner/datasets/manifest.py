"""A dataset as a file: a CSV of whole videos or of ranges, or an export of BORIS, ELAN or Label Studio."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import vidsample
from runner.annotations import search_videos
from runner.annotations.text import loosely
from runner.datasets.clips import PART_NAMES, Clip, Dataset, Part, user_path
from runner.datasets.digests import with_digests
from runner.datasets.manifest_rows import Row, read_rows
from runner.datasets.sources import recognised_source
from runner.errors import UserError, listing
from runner.params import Data
from runner.terminal import valid_text

_MOST_SHOWN = 8  # faults in one message
_FOLDER_FPS = 30  # the rate at which vidsample plays a folder of frames


def read_manifest(path: Path, data: Data, *, complete: bool = True) -> Dataset:
    """The clips that the file lists. With `complete`, every video must be found."""
    folders = [user_path(data.video_folder)] if data.video_folder else []
    if folders and not folders[0].is_dir():
        raise UserError(f"the videos should be in {data.video_folder}, but there is no such folder")
    rows, notes = read_rows(path, data, folders)
    if not rows:
        raise UserError("\n  ".join([f"{path} lists no clips", *notes]))
    files, missing = search_videos((row.video for row in rows), path, folders)
    if missing and (complete or not files):
        raise UserError(
            f"listed, but not found in {data.videos}: {_first(missing)}\nCorrect the paths, say where the "
            "videos are with `video_folder` or --video-folder, or go on with `skip_missing` or --skip-missing"
        )
    homes = [path.parent, *folders]
    names = {video: _name(video, file, homes) for video, file in files.items()}
    moved = [f"{video} as {name}" for video, name in names.items() if name != video.replace("\\", "/")]
    rows = [row for row in rows if row.video in files]
    in_folders = _ranges_in_folders(path, rows, files)
    clips = [_clip(path, row, files[row.video].absolute(), names[row.video]) for row in rows]
    clips, cut = _fit_ranges(path, rows, clips, data)
    pairs = sorted(zip(rows, clips, strict=True), key=lambda pair: (names[pair[0].video], pair[0].span or ()))
    examples = tuple(clip for row, clip in pairs if row.status not in ("deleted", "unreviewed"))
    background = tuple(clip for row, clip in pairs if row.status == "deleted")
    unreviewed = tuple(clip for row, clip in pairs if row.status == "unreviewed")
    return (
        Dataset(
            valid_text(path.stem),
            examples,
            missing=tuple(f"{video} ({cause})" for video, cause in missing.items()),
            background=background,
            unreviewed=unreviewed,
            notes=tuple(valid_text(note.replace(str(path), path.name)).rstrip(".") + "." for note in notes),
        )
        .naming("Found under another path", moved)
        .naming(f"Folders of frames, whose times are taken at {_FOLDER_FPS} frames a second", in_folders)
        .naming("Ranges that ran past the end of their video, and were cut to fit", cut)
        .naming("Events that nobody has reviewed, so not used", [clip.name for clip in unreviewed])
        .naming("Events that a reviewer deleted, which hold no action", [clip.name for clip in background])
    )


def _name(video: str, file: Path, homes: Sequence[Path]) -> str:
    """The video as the file names it or, if it was found elsewhere, where that is."""
    written = video.replace("\\", "/")
    if any(file == home / os.path.expanduser(written) for home in homes):  # noqa: PTH111
        return written
    home = next((home for home in homes if file.is_relative_to(home)), None)
    return valid_text((file.relative_to(home) if home else file).as_posix())


def _ranges_in_folders(path: Path, rows: list[Row], files: Mapping[str, Path]) -> list[str]:
    """The folders of frames that have ranges. Times at another rate than theirs would name other frames."""
    folders = {video for video in {row.video for row in rows if row.span} if files[video].is_dir()}
    for row in rows:
        if row.span and row.video in folders and row.fps not in (None, _FOLDER_FPS):
            raise UserError(
                f"{path}, {row.place}: {row.video} is a folder of frames, which is played at {_FOLDER_FPS} a "
                f"second, not {row.fps:g}. Give its ranges as frame numbers, with an fps of {_FOLDER_FPS}"
            )
    return sorted(folders)


def _clip(path: Path, row: Row, file: Path, name: str) -> Clip:
    part: Part | None = None
    if (split := row.extra.get("split")) is not None and not (part := PART_NAMES.get(split.lower())):
        cause = f"split must be train, val or test, got {split!r}" if split else "the split is empty"
        raise UserError(f"{path}, {row.place}: {cause}")
    source = loosely(row.extra.get("source", "")) or None  # two spellings taken for two sources would leak
    clip = Clip(file, name, row.label, source, part)
    if row.span is None:
        return clip
    start, end = row.span
    source = source or recognised_source(clip) or name
    return replace(clip, name=f"{name} [{start:.10g}-{end:.10g} s]", source=source, start=start, end=end)


def _fit_ranges(path: Path, rows: list[Row], clips: list[Clip], data: Data) -> tuple[list[Clip], list[str]]:
    """The clips with each range within its video, and the places of those that had to be cut."""
    if not (ranged := [number for number, row in enumerate(rows) if row.span]):
        return clips, []
    from runner.datasets.probing import durations
    from runner.datasets.workers import Unreadable

    clips, faults, cut = list(with_digests(clips)), {}, []
    for number, seconds in zip(ranged, durations([clips[n] for n in ranged], data), strict=True):
        clip, place = clips[number], rows[number].place
        duration = None if isinstance(seconds, Unreadable) else seconds  # decoding will report such a video
        try:
            _, end = vidsample.check_range(clip.start, clip.end, duration)
        except ValueError as error:
            faults[f"{place}, {rows[number].video}"] = str(error)
            continue
        if end != clip.end:
            clips[number] = replace(clip, end=end)
            cut.append(place)
    if faults:
        raise UserError(f"{path}, {_first(faults)}")
    return clips, cut


def _first(causes: Mapping[str, str]) -> str:
    """The first cause, and the next few on lines of their own."""
    (name, cause), *others = causes.items()
    more = f"\n  and {len(causes) - _MOST_SHOWN} more" if len(causes) > _MOST_SHOWN else ""
    return f"{name}: {cause}{listing(dict(others[: _MOST_SHOWN - 1]))}{more}"
