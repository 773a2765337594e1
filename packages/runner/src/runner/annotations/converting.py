"""Turning one format of annotations into another."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from runner.annotations.formats import read_ranges
from runner.annotations.label_studio import label_studio_text
from runner.annotations.locating import moved_notes, name_parts, search_videos, with_bytes
from runner.annotations.ranges import Annotations
from runner.annotations.spreadsheet import csv_text
from runner.errors import UserError, some
from runner.files import atomic_output, refuse_overwriting, write_output
from runner.terminal import valid_text

_FORMATS = {".csv": "a CSV", ".vtt": "WebVTT", ".eaf": "ELAN", ".json": "Label Studio"}


@dataclass(frozen=True)
class Converted:
    """What `convert` wrote: the files, how many ranges they hold, and what was left out, as sentences."""

    files: list[Path]
    ranges: int
    notes: list[str]


def convert(
    source: str | Path,
    target: str | Path,
    *,
    fps: float | None = None,
    tiers: str | Sequence[str] | None = None,
    lengths: Mapping[str, float] | None = None,
) -> Converted:
    """Write the ranges of `source` as `target`: .csv, .vtt (WebVTT), .eaf (ELAN) or .json (Label Studio).

    WebVTT and ELAN hold one video each, so several give `TARGET-VIDEO.vtt` and so on. Only a file that
    fewmotion wrote is ever replaced. For the other arguments, see `read_ranges`.
    """
    source, target = Path(source), Path(target)
    if (suffix := target.suffix.lower()) not in _FORMATS:
        choices = ", ".join(f"{suffix} for {name}" for suffix, name in _FORMATS.items())
        raise UserError(f"{target} must end in one of these: {choices}")
    read = read_ranges(source, fps=fps, tiers=tiers, lengths=lengths)
    if not read.videos:
        raise UserError("\n".join([f"{source} holds no ranges", *read.notes]))
    read = _seen_from(target.parent, read)
    files = _file_names(target, read.videos) if suffix in (".vtt", ".eaf") else [target]
    for file in files:
        refuse_overwriting(file, [source])
    notes = [note for note in read.notes if not (suffix == ".json" and "--fps is not used" in note)]
    if suffix == ".csv":
        write_output(target, csv_text(read))
    elif suffix == ".json":
        write_output(target, label_studio_text(read, fps))
    elif suffix == ".vtt":
        from runner.annotations.subtitles import webvtt_text

        for file, ranges in zip(files, read.by_video().values(), strict=True):
            write_output(file, webvtt_text(ranges))
    else:
        from runner.annotations.elan import write_elan

        for file, (video, ranges) in zip(files, read.by_video().items(), strict=True):
            with atomic_output(file) as scratch:
                write_elan(scratch, video, ranges)
    if lost := _lost(read, suffix):
        notes.append(f"{_FORMATS[suffix]} has no place for these: {some(lost)}")
    return Converted(files, len(read.ranges), notes)


def _seen_from(folder: Path, read: Annotations) -> Annotations:
    """The same, with the paths of the videos that can be found as they lead from `folder`."""
    names = {video: video for video in read.videos}
    found, _ = search_videos(read.videos, read.path)
    read = replace(read, notes=read.notes + moved_notes(found))
    for video, path in found.items():
        if not (Path(video).is_absolute() and Path(video) == path):
            real = Path(os.path.realpath(path.parent), path.name)
            same_drive = real.anchor == folder.resolve().anchor
            seen = Path(os.path.relpath(real, folder.resolve())) if same_drive else real
            names[video] = valid_text(seen.as_posix())
    if all(old == new for old, new in names.items()):
        return read
    ranges, background = (
        [one._replace(video=names[one.video]) for one in marks] for marks in (read.ranges, read.background)
    )
    return replace(read, ranges=ranges, background=background, videos=list(dict.fromkeys(names.values())))


def _file_names(target: Path, videos: Sequence[str]) -> list[Path]:
    """A file for each video. Videos of one name are told apart by a number."""
    if len(videos) == 1:
        return [target]
    stems = [Path(name_parts(with_bytes(video))[-1]).stem for video in videos]
    stems = ["".join(letter if letter.isprintable() else "_" for letter in stem) for stem in stems]
    if max(Counter(map(str.casefold, stems)).values()) > 1:
        stems = [f"{number}-{stem}" for number, stem in enumerate(stems, 1)]
    return [target.with_stem(f"{target.stem}-{stem}") for stem in stems]


def _lost(read: Annotations, suffix: str) -> list[str]:
    held = {
        "probabilities": suffix != ".json" and any(one.probability is not None for one in read.ranges),
        "the status of each event": any(one.status for one in read.ranges),
        f"deleted events ({len(read.background)})": read.background,
    }
    return [] if suffix == ".csv" else [name for name, present in held.items() if present]
