"""Turning one format of annotations into another."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

from runner.annotations.formats import read_ranges
from runner.annotations.locating import locate
from runner.annotations.options import Reading
from runner.annotations.pairing import one_record_each
from runner.annotations.record import Record, Watched
from runner.annotations.writing import Form, check_target, path_from, write_records
from runner.errors import UserError
from runner.notes import Note
from runner.terminal import valid_text


@dataclass(frozen=True)
class Converted:
    """What `convert` wrote: the files, how many events they hold, and what was left out."""

    files: list[Path]
    ranges: int
    notes: list[Note]


def convert(
    source: str | Path,
    target: str | Path,
    *,
    form: Form | None = None,
    checked: bool = False,
    overwrite: bool = False,
    **reading: Unpack[Reading],
) -> Converted:
    """Write the annotations of `source` as `target`: see `read_ranges` and `write_records`.

    `checked` says that a person has gone through the videos from end to end, and corrected `source` in
    another program. Its guesses then become accepted events, and the videos watched ones.
    """
    source, target = Path(source), Path(target)
    kind = check_target(target, form)
    read = read_ranges(source, **reading)
    if not read.videos:
        raise UserError("\n".join([f"{source} holds no ranges", *read.notes]))
    located = locate(read, reading.get("video_folder"))
    records = []
    for video, record in one_record_each(read.records, located.found).items():
        name = _from_here(video, located.found[video]) if video in located.found else video
        records.append((_checked(record) if checked else record).renamed(name))
    fps = reading.get("fps")
    written = write_records(records, target, fps=fps, form=form, overwrite=overwrite, inputs=[source])
    uses_fps = kind in (".json", "frames") and read.unused_options == ["--fps"]
    notes = [note for note in read.notes if not (uses_fps and note.code == "unused-options")]
    return Converted(written.files, len(read.events), [*notes, *located.notes, *written.notes])


def _checked(record: Record) -> Record:
    accepted = [replace(guess, origin="person", status="accepted") for guess in record.guesses]
    return replace(record, events=[*record.marks, *accepted], watched=[*record.watched, Watched()])


def _from_here(video: str, file: Path) -> str:
    """A path to a video's file: its own absolute one, or else one from the current folder if there is any."""
    return valid_text(file.as_posix()) if file == Path(video) else path_from(Path.cwd(), file)
