"""Writing records in any format, as the target's suffix says."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from runner.annotations.boris_project import boris_paste_text, boris_project_text
from runner.annotations.csv_writing import csv_text, for_excel
from runner.annotations.elan import elan_text
from runner.annotations.frame_times import probe
from runner.annotations.label_studio import DEFAULT_FPS, label_studio_text
from runner.annotations.locating import VideoFinder
from runner.annotations.names import is_relative, name_parts, with_bytes
from runner.annotations.record import Record
from runner.errors import UserError, some
from runner.files import atomic_output, refuse_overwriting
from runner.notes import Note
from runner.terminal import valid_text

Form = Literal["frames", "boris-paste"]

_FORMATS = {".csv": "a CSV", ".boris": "BORIS", ".eaf": "ELAN", ".json": "Label Studio", ".vtt": "WebVTT"}
_FORMS = {"frames": ("A row for each frame", (".csv",)), "boris-paste": ("BORIS", (".tsv", ".txt"))}
_ONE_VIDEO_EACH = (".vtt", ".eaf", "boris-paste")
_LOST = {  # what each format has no place for
    ".eaf": ("probabilities", "cycles"),
    ".boris": ("bouts of one label that overlap",),
    "boris-paste": ("watched time", "unreadable time", "bouts of one label that overlap"),
    ".vtt": (
        "probabilities",
        "cycles",
        "raters",
        "the status of reviewed events",
        "watched time",
        "unreadable time",
    ),
    "frames": (
        *("probabilities", "cycles", "raters", "the status of reviewed events", "unreadable time"),
        *(
            "bouts of one label that overlap",
            "bouts of one label that touch",
            "point events, which get one frame",
        ),
    ),
}


@dataclass(frozen=True)
class Written:
    """The files that were written, and notes on what their format has no place for."""

    files: list[Path]
    notes: list[Note]


def check_target(path: str | Path, form: Form | None = None) -> str:
    """The format that `write_records` would write: the `form`, or else the suffix. It raises if neither."""
    suffix = Path(path).suffix.lower()
    if form and form not in _FORMS:
        raise UserError(f"the form must be {' or '.join(_FORMS)}, got {form!r}")
    if form and suffix not in _FORMS[form][1]:
        raise UserError(f"{path} must end in {' or '.join(_FORMS[form][1])} for the form {form}")
    if not form and suffix not in _FORMATS:
        choices = ", ".join(f"{suffix} for {name}" for suffix, name in _FORMATS.items())
        raise UserError(f"{path} must end in one of these: {choices}")
    return form or suffix


def write_records(
    records: Iterable[Record],
    path: str | Path,
    *,
    fps: float | None = None,
    form: Form | None = None,
    overwrite: bool = False,
    inputs: Sequence[str | Path] = (),
) -> Written:
    """Write `records` as .csv, .boris, .eaf (ELAN), .json (Label Studio) or .vtt (WebVTT).

    A video whose name leads to it from the current folder is named as from the file's. A format that holds
    one video gives a file for each, named `PATH-VIDEO.eaf`.

    Args:
        fps: for Label Studio, if not its default; and for frames, if not each video's own rate.
        form: "frames" for a .csv with a row for each frame, or "boris-paste" for a .tsv to paste into BORIS.
        overwrite: also replace a file that fewmotion didn't write, unless it is one of the `inputs`.
    """
    path, kind = Path(path), check_target(path, form)
    records = [record.renamed(_seen_from(path.parent, record.video)) for record in records]
    files = _file_names(path, [record.video for record in records]) if kind in _ONE_VIDEO_EACH else [path]
    for file in files:
        refuse_overwriting(file, inputs, overwrite=overwrite)
    for index, file in enumerate(files):
        with (
            atomic_output(file, overwrite=overwrite) as scratch,
            scratch.open("w", encoding="utf-8", errors="surrogateescape", newline="") as out,
        ):
            out.writelines(_text([records[index]] if kind in _ONE_VIDEO_EACH else records, kind, file, fps))
    held = _held(records)
    lost = [what for what in _LOST.get(kind, ()) if held[what]]
    name = _FORMS[form][0] if form else _FORMATS[kind]
    notes = [Note("not-held", f"{name} has no place for these: {some(lost)}")] * bool(lost)
    if kind == ".json" and not fps:
        text = f"{path} counts {DEFAULT_FPS} frames a second, so its <Video> tag needs that frameRate or none"
        notes.append(Note("default-rate", text))
    return Written(files, notes)


def path_from(folder: Path, file: Path) -> str:
    """The way from `folder` to `file`, or the whole path if that is on another drive."""
    real, home = Path(os.path.realpath(file.parent), file.name), folder.resolve()
    return valid_text((Path(os.path.relpath(real, home)) if real.anchor == home.anchor else real).as_posix())


def _seen_from(folder: Path, video: str) -> str:
    """A relative path from the current folder, as it leads from `folder`. Any other name stays as it is."""
    file = Path(with_bytes(video))
    if not is_relative(video) or not os.path.exists(file):  # noqa: PTH110 - Path's own raises for long names
        return video
    return path_from(folder, file)


def _text(records: list[Record], kind: str, file: Path, fps: float | None) -> Iterable[str]:
    match kind:
        case ".csv":
            return [for_excel(csv_text(records))]
        case ".json":
            return [label_studio_text(records, fps or DEFAULT_FPS)]
        case ".eaf":
            return [elan_text(records[0], file.parent)]
        case "boris-paste":
            return [boris_paste_text(records[0])]
        case ".vtt":
            from runner.annotations.subtitles import webvtt_text

            return [webvtt_text(records[0])]
    files = VideoFinder(file).search(record.video for record in records).found
    if kind == ".boris":
        infos = {video: info for video, path in files.items() if (info := probe(path))}
        return [boris_project_text(records, infos, file.stem)]
    from runner.annotations.frame_writing import frames_text

    return frames_text(records, files, fps)


def _file_names(target: Path, videos: Sequence[str]) -> list[Path]:
    """A file for each video. Videos of one name are told apart by a number."""
    if len(videos) == 1:
        return [target]
    stems = [Path(name_parts(with_bytes(video))[-1]).stem for video in videos]
    stems = [
        "".join(one if one.isprintable() and one not in '<>:"|?*' else "_" for one in stem) for stem in stems
    ]
    if max(Counter(map(str.casefold, stems)).values(), default=0) > 1:
        stems = [f"{number}-{stem}" for number, stem in enumerate(stems, 1)]
    return [target.with_stem(f"{target.stem}-{stem}") for stem in stems]


def _held(records: Sequence[Record]) -> dict[str, bool]:
    """Whether the records hold each thing that some format has no place for."""
    events = [event for record in records for event in record.events]
    gaps = []  # before each bout, since the last of its kind
    reached: dict[tuple[str, str, str], float] = {}
    for event in events:
        if (key := (event.video, event.subject, event.label)) in reached:
            gaps.append(event.start - reached[key])
        reached[key] = max(event.end, reached.get(key, 0.0))
    return {
        "probabilities": any(event.probability is not None for event in events),
        "cycles": any(event.cycles is not None for event in events),
        "raters": any(event.rater for event in events),
        "the status of reviewed events": any(event.status for event in events),
        "point events, which get one frame": any(event.is_point for event in events),
        "watched time": any(record.watched for record in records),
        "unreadable time": any(record.unreadable for record in records),
        "bouts of one label that overlap": any(gap < 0 for gap in gaps),
        "bouts of one label that touch": 0 in gaps,
    }
