"""A dataset as a file: a CSV of whole videos or of ranges, or an export of BORIS, ELAN or Label Studio."""

import os
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import vidsample
from runner.annotations import read_ranges, search_videos
from runner.annotations.formats import is_export
from runner.annotations.spreadsheet import NAME_COLUMNS
from runner.annotations.tables import Table, read_table
from runner.annotations.text import loosely
from runner.annotations.times import TIME_COLUMNS, read_times
from runner.datasets.clips import PART_NAMES, Clip, Dataset, Part, grouped, user_path, valid_text
from runner.datasets.digests import with_digests
from runner.datasets.sources import recognised_source
from runner.errors import UserError, listing, some
from runner.params import Data

_EXTRA = ("source", "split")
_MOST_SHOWN = 8  # faults in one message


class _Row(NamedTuple):
    place: str  # "line 7"
    video: str
    label: str
    span: tuple[float, float] | None  # None for the whole video
    extra: Mapping[str, str]
    status: str = ""  # from the review page


def read_manifest(path: Path, data: Data, *, complete: bool = True) -> Dataset:
    """The clips that the file lists. With `complete`, every video must be found."""
    folders = [user_path(data.video_folder)] if data.video_folder else []
    if folders and not folders[0].is_dir():
        raise UserError(f"the videos should be in {data.video_folder}, but there is no such folder")
    rows, notes = _read_rows(path, data, folders)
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
    clips = [_clip(path, row, files[row.video].absolute(), names[row.video]) for row in rows]
    clips, cut = _fit_ranges(path, rows, clips, data)
    by_status = grouped(zip(rows, clips, strict=True), lambda pair: pair[0].status)
    background, unreviewed = (
        tuple(c for _, c in by_status.pop(one, ())) for one in ("deleted", "unreviewed")
    )
    examples = [pair for pairs in by_status.values() for pair in pairs]
    examples.sort(key=lambda pair: (names[pair[0].video], pair[0].span or ()))
    return (
        Dataset(
            valid_text(path.stem),
            tuple(clip for _, clip in examples),
            missing=tuple(f"{video} ({cause})" for video, cause in missing.items()),
            background=background,
            unreviewed=unreviewed,
            notes=tuple(valid_text(note.replace(str(path), path.name)).rstrip(".") + "." for note in notes),
        )
        .naming("Found under another path", moved)
        .naming("Ranges that ran past the end of their video, and were cut to fit", cut)
        .naming("Events that nobody has reviewed, so not used", [clip.name for clip in unreviewed])
        .naming("Events that a reviewer deleted, which hold no action", [clip.name for clip in background])
    )


def _read_rows(path: Path, data: Data, folders: Sequence[Path]) -> tuple[list[_Row], list[str]]:
    if not (exported := is_export(path)):
        columns = {**NAME_COLUMNS, **TIME_COLUMNS, **dict.fromkeys(_EXTRA, ())}
        table = read_table(path, columns, required=("path", "label"))
        timed = "start" in table.headings or "end" in table.headings
        spans = read_times(table, data.fps) if timed else [None] * len(table.rows)
        if not timed or any(
            row["label"] and not span for (_, row), span in zip(table.rows, spans, strict=True)
        ):
            return _whole_videos(table, spans, data)
    found = read_ranges(path, fps=data.fps, tiers=data.tier, folders=folders, extra=_EXTRA)
    marks = [*found.ranges, *found.background, *([] if exported else found.points)]
    notes = list(found.notes)
    marked = {one.video for one in marks}
    if bare := [video for video in found.videos if video not in marked]:
        notes.append(f"{path}: videos with no range are not used: {some(bare)}")
    return [_Row(r.place, r.video, r.label, (r.start, r.end), r.extra, r.status) for r in marks], notes


def _whole_videos(
    table: Table, spans: Sequence[tuple[float, float] | None], data: Data
) -> tuple[list[_Row], list[str]]:
    """The rows of a table in which some or all have no times."""
    rows: dict[tuple[str, object], _Row] = {}
    spellings: dict[str, str] = {}
    repeats = []
    for (line, cells), span in zip(table.rows, spans, strict=True):
        if blank := [name for name in ("path", "label") if not cells[name]]:
            raise table.error(line, f"the {blank[0]} is empty")
        label = unicodedata.normalize("NFC", cells["label"])
        if (first := spellings.setdefault(loosely(label), label)) != label:
            raise table.error(line, f"the label {label!r} was spelled {first!r} before; use one spelling")
        row = _Row(f"line {line}", cells["path"], label, span, {n: cells[n] for n in _EXTRA if n in cells})
        if (earlier := rows.setdefault((row.video, span), row)) is not row:
            if earlier[1:] != row[1:]:
                raise table.error(line, f"{row.video} has another label, source or split in {earlier.place}")
            repeats.append(row.place)
    notes = table.notes
    if repeats:
        notes.append(f"{table.path}: rows that repeat an earlier one count once: {some(repeats)}")
    if any(spans):
        whole = some(row.place for row in rows.values() if not row.span)
        notes.append(f"{table.path}: rows with no times stand for whole videos: {whole}")
    elif idle := [table.headings[name] for name in TIME_COLUMNS if name in table.headings]:
        notes.append(f"{table.path}: columns not used, since no row has a start and an end: {some(idle)}")
    idle = ["tier"] * bool(data.tier) + ["fps"] * bool(data.fps and not any(spans))
    return list(rows.values()), notes + [f"The setting {name} is not used by {table.path}" for name in idle]


def _name(video: str, file: Path, homes: Sequence[Path]) -> str:
    """The video as the file names it or, if it was found elsewhere, where that is."""
    written = video.replace("\\", "/")
    if any(file == home / os.path.expanduser(written) for home in homes):  # noqa: PTH111
        return written
    home = next((home for home in homes if file.is_relative_to(home)), None)
    return valid_text((file.relative_to(home) if home else file).as_posix())


def _clip(path: Path, row: _Row, file: Path, name: str) -> Clip:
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


def _fit_ranges(path: Path, rows: list[_Row], clips: list[Clip], data: Data) -> tuple[list[Clip], list[str]]:
    """The clips with each range within its video, and the places of those that had to be cut."""
    if not (ranged := [number for number, row in enumerate(rows) if row.span]):
        return clips, []
    from runner.datasets.probing import durations

    clips, faults, cut = list(with_digests(clips)), {}, []
    for number, seconds in zip(ranged, durations([clips[n] for n in ranged], data), strict=True):
        clip, place = clips[number], rows[number].place
        try:  # of a video that can't be read, decoding will say so
            _, end = vidsample.check_range(
                clip.start, clip.end, seconds if isinstance(seconds, float) else None
            )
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
