"""From files of annotations to one record for each video, with corrections over guesses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

from runner.annotations import Annotations, Reading, Record, join, read_several
from runner.annotations.csv_writing import for_excel
from runner.annotations.frame_times import probe
from runner.annotations.names import name_parts, stem
from runner.annotations.text import label_key
from runner.annotations.unmarked import Unmarked, split_time
from runner.errors import UserError, some
from runner.files import refuse_overwriting, write_output
from runner.files.identity import same_file
from runner.notes import Note
from runner.summaries.drawing import check_picture
from runner.summaries.ethogram import draw_ethogram
from runner.summaries.table import Row, summarize, table_text


@dataclass(frozen=True)
class Summary:
    """What `write_summary` returns: the table, the records that it was made of, and notes."""

    rows: list[Row]
    records: list[Record]
    notes: list[Note]


def write_summary(
    paths: Sequence[str | Path],
    output: str | Path | None = None,
    *,
    picture: str | Path | None = None,
    bins: float | None = None,
    unmarked: Unmarked | None = None,
    only: Sequence[str] = (),
    ignore: Sequence[str] = (),
    overwrite: bool = False,
    **reading: Unpack[Reading],
) -> Summary:
    """`summarize` the files, each over those before it. `output` gets the table, `picture` an ethogram."""
    if output and Path(output).suffix.lower() != ".csv":
        raise UserError(f"{output} must end in .csv")
    if picture:
        check_picture(picture)
    for target in (output, picture):
        refuse_overwriting(target, paths, overwrite=overwrite)
    read = read_together(paths, **reading)
    records, labels = list(read.records.values()), chosen_labels(read, only, ignore)
    rows = summarize(records, bins, unmarked=unmarked, labels=labels)
    if output:
        write_output(output, for_excel(table_text(rows)), overwrite=overwrite)
    if picture:
        draw_ethogram(records, picture, labels=labels, unmarked=unmarked, overwrite=overwrite)
    notes = [*read.notes, *_cautions(records, unmarked)]
    if never := set(labels).difference(event.label for event in read.events):
        notes.append(
            Note("never-found", f"These labels never occur, so their counts are 0: {some(sorted(never))}")
        )
    return Summary(rows, records, notes)


def read_together(paths: Sequence[str | Path], **reading: Unpack[Reading]) -> Annotations:
    """The files as one, each over those before it: see `overlay`.

    The videos needn't be there, but those that are give their lengths where no file does.
    """
    spelled: dict[str, str] = {}
    joined = join(
        [_respelled(file, spelled) for file in read_several(paths, **reading)], reading.get("video_folder")
    )
    if not joined.records:
        raise UserError("\n".join([f"no video is named in {some(paths)}", *joined.notes]))
    records = dict(joined.records)
    for video, file in joined.files.items():
        if not records[video].duration and (info := probe(file)):
            records[video] = replace(records[video], duration=info.duration)
    return replace(joined, records=records)


def chosen_labels(
    annotations: Annotations, only: Sequence[str] = (), ignore: Sequence[str] = ()
) -> list[str]:
    """The labels that occur, less `ignore`; or else `only` those, which may also be ones that never occur."""
    present = {label_key(label): label for label in sorted({event.label for event in annotations.events})}
    if strange := [label for label in ignore if label_key(label) not in present]:
        raise UserError(f"no file has the label {strange[0]!r}; they have {some(present.values(), 30)}")
    labels = [present.get(label_key(label), label) for label in only] or sorted(
        {one.label for one in annotations.events}
    )
    return [label for label in dict.fromkeys(labels) if label_key(label) not in map(label_key, ignore)]


def one_video(annotations: Annotations, name: str | Path | None) -> Record:
    """The record of the video that `name` stands for, or of the only one, under a path that opens."""
    files, typed = annotations.files, Path(name or "")
    if typed.is_file():
        fits = [video for video, file in files.items() if same_file(file, typed)]
        named = [
            video
            for video in annotations.videos
            if video not in files and typed.name in (last := name_parts(video)[-1], f"{last}{typed.suffix}")
        ]
        fits, files = fits or named, dict.fromkeys(named, typed) | files
    else:
        parts = name_parts(str(name)) if name else ()
        fits = [
            video
            for video in annotations.videos
            if not name or name_parts(video)[-len(parts) :] == parts or stem(name_parts(video)[-1]) == name
        ]
    if len(fits) != 1:
        raise UserError(
            f"say with --video which of these videos to take: {some(fits or annotations.videos, 20)}"
        )
    if fits[0] not in files:
        raise UserError(f"the video {fits[0]} was not found; say where it is with --video or --video-folder")
    return annotations.records[fits[0]].renamed(str(files[fits[0]]))


def _cautions(records: Sequence[Record], unmarked: Unmarked | None = None) -> Iterator[Note]:
    """What a reader of the table should know of the time that it covers."""
    silent = [
        record.video
        for record in records
        if record.leaves_watched_open
        and not (unmarked or record.model or record.guesses)
        and split_time(record).unknown
    ]
    if silent:
        yield Note(
            "watched-unsaid",
            f"The files don't say what was watched in {some(silent, 4)}, so only the time within 30 s of a"
            " mark counts as watched. If whole videos were, give --unmarked background.",
        )
    if reviewed := [
        record.video
        for record in records
        if record.marks
        and not (
            unmarked or record.model or record.guesses or record.says_watched or record.leaves_watched_open
        )
    ]:
        yield Note(
            "reviewed-only",
            f"Only the reviewed events count as watched in {some(reviewed, 4)}. Give the model's file of"
            " events before this one, so that its time counts too.",
        )
    if unmeasured := [record.video for record in records if not record.duration]:
        yield Note(
            "length-unknown",
            f"These videos weren't found, so their lengths aren't known: {some(unmeasured, 4)}",
        )


def _respelled(file: Annotations, spelled: dict[str, str]) -> Annotations:
    """The file with each label as the files before it spell it. `spelled` gains its new ones."""
    own = {label: spelled.get(label_key(label), label) for label in {event.label for event in file.events}}
    spelled |= {label_key(label): label for label in own.values()}
    if all(old == new for old, new in own.items()):
        return file
    records = {
        video: replace(record, events=[replace(event, label=own[event.label]) for event in record.events])
        for video, record in file.records.items()
    }
    return replace(file, records=records)
