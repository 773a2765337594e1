"""Putting people's corrections over a model's new guesses, so that predicting again never loses them."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from runner.annotations import Reading, Record, locate, overlay, read_ranges
from runner.datasets.clips import Clip
from runner.errors import some
from runner.notes import Note
from runner.prediction.extractor import as_clip
from runner.prediction.settings import size_of
from runner.progress import say
from runner.terminal import valid_text


class _Kept(NamedTuple):
    record: Record  # a person's part alone
    file: Path | None  # of the video, if it is found and the digest isn't known
    digest: str
    origin: str  # the file or the recogniser that holds it


class Corrections:
    """People's work on the videos of a run. Of the three sources, each later one wins.

    An output that was written after `taught_at`, the time of the teaching, wins over that teaching.

    Args:
        output: a file that the run will replace. All that people did in it is carried over.
        taught: what a recogniser was taught, by each video's digest. Only a record with reviewed events is
            kept: the marks of other videos were examples, and the model's own events are wanted there.
        keep: files of annotations.
    """

    def __init__(
        self,
        output: Path | None,
        taught: Mapping[str, Record],
        keep: Sequence[Path],
        reading: Reading,
        taught_at: float = math.inf,
    ) -> None:
        self._carried = list(_read(output, {})) if output else []
        reviewed = [_Kept(one, None, key, "the teaching") for key, one in taught.items() if _is_reviewed(one)]
        self._given = [one for file in keep for one in _read(file, reading)]
        self._taught = set(taught)
        self._sizes = {one.size for one in taught.values()}
        self._by_digest: dict[str, list[_Kept]] = defaultdict(list)
        is_newer = output and output.stat().st_mtime > taught_at
        if not is_newer:  # rewritten, it will be newer, so it must hold the teaching for its other videos too
            latest = {one.digest: one.record for one in reviewed}
            self._carried = [_updated(one, latest) for one in self._carried]
        earlier, later = (reviewed, self._carried) if is_newer else (self._carried, reviewed)
        for one in (*earlier, *later, *self._given):
            if one.file:
                self._sizes.add(size_of(one.file))
            if digest := one.digest or (one.file and as_clip(one.file).digest):
                self._by_digest[digest].append(one)
        self._used: set[int] = set()
        self._kept_in: list[str] = []
        self._taught_in: list[str] = []

    def over(self, video: Clip, guesses: Record) -> Record:
        """The record of `video`, with whatever people said of it in place of the model's guesses."""
        if not (guesses.size in self._sizes or None in self._sizes):  # spares reading an archive's every byte
            return guesses
        digest = as_clip(video).digest
        self._taught_in += [video.name] * (digest in self._taught)
        if not (kept := self._by_digest.get(digest)):
            return guesses
        self._used.update(map(id, kept))
        self._kept_in.append(video.name)
        people = kept[0].record
        for one in kept[1:]:
            people = overlay(people, one.record)
        if not guesses.subjects and people.subjects:  # or each subject's event would count twice
            guesses = replace(guesses, events=overlay(guesses, _of_anyone(people)).guesses)
        joined = overlay(guesses, people).renamed(video.name)
        return replace(joined, duration=guesses.duration, size=guesses.size, unreadable=guesses.unreadable)

    def of_other_videos(self) -> list[Record]:
        """People's work in the output, on videos that `over` hasn't been asked for."""
        return [one.record for one in self._carried if id(one) not in self._used]

    def say_what_was_kept(self) -> None:
        """Call it after the last video."""
        if self._kept_in:
            say(Note("kept", f"People's corrections were kept in {some(self._kept_in)}."))
        if names := some(self._taught_in):
            text = f"It was taught from {names}, so does better there than on new videos. Score it on others."
            say(Note("taught-videos", text))
        carried = {one.origin for one in self._carried}
        unused = (one for one in self._given if id(one) not in self._used and one.origin not in carried)
        if names := some(f"{one.record.video} in {Path(one.origin).name}" for one in unused):
            say(Note("not-kept", f"Corrections of videos that aren't among these, so not used: {names}."))


def _read(file: Path, reading: Reading) -> Iterable[_Kept]:
    annotations = read_ranges(file, **reading)
    own = {name: record for name, record in annotations.records.items() if record.seen_by_person}
    located = locate(annotations, reading.get("video_folder"))
    say(*annotations.notes, *located.notes)
    for name, record in own.items():
        people, video = replace(record, events=record.marks, unreadable=(), model=""), located.found.get(name)
        yield _Kept(people.renamed(valid_text(video or name)), video, "", os.path.realpath(file))


def _updated(kept: _Kept, latest: Mapping[str, Record]) -> _Kept:
    if kept.file and (record := latest.get(as_clip(kept.file).digest)):
        return kept._replace(record=overlay(kept.record, record.renamed(kept.record.video)))
    return kept


def _of_anyone(record: Record) -> Record:
    events = [replace(event, subject="") for event in record.events]
    return replace(
        record, events=events, watched=[replace(s, subject="") for s in record.watched], subjects=()
    )


def _is_reviewed(record: Record) -> bool:
    has_deleted = any(span.status == "deleted" for span in record.watched)
    return has_deleted or any(mark.status for mark in record.marks)
