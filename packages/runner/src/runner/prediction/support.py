"""What a user gives to learn from, from one place or several: trimmed clips, and marked recordings."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self, Unpack

import vidsample
from runner.annotations.intervals import union
from runner.annotations.options import Reading
from runner.annotations.overlaying import overlay
from runner.annotations.project import is_project
from runner.annotations.record import Event, Record, Unreadable
from runner.annotations.text import label_key, loosely
from runner.datasets.clips import PART_NAMES, Clip, Dataset, user_path
from runner.datasets.digests import with_digests
from runner.datasets.leaks import without_duplicates
from runner.datasets.loading import FilePath, load_support
from runner.datasets.manifest_records import load_records
from runner.datasets.sources import recognised_source
from runner.errors import UserError, counted, some
from runner.notes import Note
from runner.params import Data
from runner.prediction.settings import Selection, size_of
from runner.progress import say
from runner.terminal import valid_text

Place = FilePath | Data | Record

NOTHING = ""  # the label of a trimmed clip that shows none of the actions
TEST_PART = "in the test part"  # the cause of time that is kept from the teaching


class Marked(NamedTuple):
    """A whole recording, and what people have said of it."""

    video: Clip
    record: Record


@dataclass(frozen=True)
class Support:
    """Trimmed clips with a label each, and marked recordings. A video is known by its content."""

    clips: list[Clip] = field(default_factory=list)
    recordings: list[Marked] = field(default_factory=list)

    @classmethod
    def load(
        cls, places: Place | Sequence[Place], *, skip_missing: bool = False, **reading: Unpack[Reading]
    ) -> Self:
        """Reads and joins the places, and says what of them is not used. A later one corrects an earlier one.

        A place is a folder of class folders, a file of clips or annotations, or a `Record` whose video opens.
        """
        places = [places] if isinstance(places, str | os.PathLike | Data | Record) else places
        clips: dict[str, Clip] = {}
        recordings: dict[str, Marked] = {}
        for place in places:
            own = _read(place, skip_missing, reading)
            if again := [clip.name for clip in own.clips if clip.key in clips]:
                say(Note("given-again", f"Given again, and the later label counts: {some(again)}."))
            clips |= {clip.key: clip for clip in own.clips}
            for video, record in own.recordings:
                if earlier := recordings.get(video.digest):
                    video = replace(video, source=video.source or earlier.video.source)
                    record = _corrected(earlier.record, record)
                recordings[video.digest] = Marked(video, record)
        if not clips and not recordings:
            raise UserError(
                "the support has no examples: no event in it is marked by a person, accepted, corrected or "
                "added. A model's guesses teach nothing until someone has checked them"
            )
        return cls(list(clips.values()), list(recordings.values()))

    @cached_property
    def labels(self) -> Counter[str]:
        """How many examples each label has."""
        marks = (mark.label for one in self.recordings for mark in one.record.marks)
        return Counter([*(clip.label for clip in self.clips), *marks])

    def over(self, earlier: Mapping[str, Record]) -> Self:
        """The same support, with each recording's record laid over an earlier one of the same digest."""
        recordings = [
            Marked(video, _corrected(earlier[video.digest], record) if video.digest in earlier else record)
            for video, record in self.recordings
        ]
        return replace(self, recordings=recordings)


def classes_to_learn(labels: Counter[str], selection: Selection) -> list[str]:
    """Those of `labels` that `selection` keeps. It says which are left out."""
    if absent := {*selection.only, *selection.ignore} - labels.keys():
        raise UserError(f"the support has no label {min(absent)!r}; it has {some(sorted(labels), 50)}")
    spellings: dict[str, str] = {}
    for label in sorted(labels):
        if (other := spellings.setdefault(label_key(label), label)) != label:
            raise UserError(f"the support has both {other!r} and {label!r}; use one spelling")
    if others := [
        label for label in sorted(labels) if not (selection.keeps(label) or label in selection.ignore)
    ]:
        say(Note("other-labels", f"Not among --only, so learned as background: {some(others, 30)}."))
    if not (classes := sorted(filter(selection.keeps, labels))):
        raise UserError("the support has no examples: nothing that is to be learned is marked in it")
    return classes


def _corrected(earlier: Record, later: Record) -> Record:
    """`overlay`, with a note on the marks that it drops or shortens."""
    joined = overlay(earlier, later)
    kept = {(mark.start, mark.end, mark.label) for mark in joined.marks}
    lost = [mark for mark in earlier.marks if (mark.start, mark.end, mark.label) not in kept]
    if names := some((f"{mark.label} at {mark.start:g} s" for mark in lost), 4):
        text = f"In {later.video}, later work replaces or shortens these marks: {names}."
        say(Note("marks-replaced", text))
    return joined


def _read(place: Place, skip_missing: bool, reading: Reading) -> Support:
    if isinstance(place, Record):
        return _of_records([place], None)
    if isinstance(place, Data):
        given = {"fps": place.fps, "tiers": place.tier, "video_folder": place.video_folder}
        data, skip_missing, reading = place, place.skip_missing, reading | given  # type: ignore[assignment]
    else:
        data = Data(videos=os.fspath(place) or ".", skip_missing=skip_missing)
    path = user_path(data.videos)
    is_annotations = is_project(path) or (path.is_file() and not vidsample.is_video(path))
    if data.splits or not is_annotations:  # a dataset, or else a clear error
        dataset = load_support(data)
        say(*dataset.notes)
        return Support(list(dataset.clips))
    found = load_records(path, skip_missing=skip_missing, teaching=True, **reading)
    say(*found.notes)
    return _of_records(list(found.records.values()), path)


def _of_records(records: Sequence[Record], file: Path | None) -> Support:
    """Tells trimmed clips from recordings, and leaves out guesses and whatever is in a test part."""
    if file and (guesses := sum(len(record.guesses) for record in records)):
        say(Note("guesses", f"{file.name}: nobody has checked {counted(guesses, 'event')}, so not used."))
    records = sorted((record for record in records if record.seen_by_person), key=lambda one: one.video)
    videos = with_digests([Clip(Path(one.video), _name(Path(one.video), file), "") for one in records])
    clips, recordings, tests = [], [], []
    for video, record in zip(videos, records, strict=True):
        marks = [mark for mark in record.marks if not _is_test(mark)]
        held_back = union((mark.start, mark.end) for mark in record.marks if _is_test(mark))
        tests += [video.name] * (len(marks) < len(record.marks))
        if held_back and not marks:
            continue
        source = next(filter(None, (loosely(mark.extra.get("source", "")) for mark in marks)), None)
        if marks and all(_is_whole(mark, record) for mark in marks) and len(marks) == 1:
            clip = replace(video, label=marks[0].label)
            clips.append(replace(clip, source=source or recognised_source(clip)))
            continue
        unreadable = [Unreadable(*span, TEST_PART) for span in held_back]
        record = replace(
            record, events=marks, unreadable=unreadable, model="", size=size_of(video.path)
        ).renamed(video.name)
        recordings.append(Marked(replace(video, source=source), record))
    if tests and not (clips or recordings):
        raise UserError(f"{file} has only test clips, which are not used as examples")
    dataset = Dataset("", tuple(clips)).naming(
        Note("test-clips", "Test clips, so not used as examples"), tests
    )
    dataset = without_duplicates(dataset, ranges_too=False)
    say(*dataset.notes)
    return Support(list(dataset.clips), recordings)


def _is_whole(mark: Event, record: Record) -> bool:
    """Whether a person gave the whole video this label. A reviewed event that fills it is still an event."""
    fills = mark.start == 0 and record.duration is not None and mark.end >= round(record.duration, 3) - 1e-3
    return bool(mark.extra.get("whole")) or (fills and not mark.status and not mark.subject)


def _is_test(mark: Event) -> bool:
    return PART_NAMES.get(mark.extra.get("split", "").lower()) == "test"


def _name(video: Path, file: Path | None) -> str:
    """The video's path from the file that lists it, or else its end: a recogniser saves no full path."""
    homes: Iterable[Path] = [file.parent] if file else []
    home = next((home for home in (*homes, Path.cwd()) if video.is_relative_to(home)), None)
    return valid_text(video.relative_to(home).as_posix() if home else "/".join(video.parts[-2:]).lstrip("/"))
