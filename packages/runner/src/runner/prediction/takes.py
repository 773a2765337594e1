"""Matching the subjects that people marked with the regions or tracks that a model can watch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import fewshot
from runner.annotations.intervals import intersection, union
from runner.annotations.record import Event, Record, Watched
from runner.annotations.text import loosely
from runner.datasets.clips import Clip, Region
from runner.errors import UserError, some
from runner.models.streaming import Subjects
from runner.notes import Note
from runner.prediction.extractor import FeatureExtractor
from runner.prediction.settings import Selection
from runner.prediction.support import NOTHING, Marked
from runner.progress import say


@dataclass(frozen=True)
class Take:
    """One subject in one of the support's videos.

    Attributes:
        record: with the duration, and whatever couldn't be read of the time that is learned from.
        subjects: whom the video's pass watches; and `stream`, which of them this is.
        marked_as: the subject that the record has for it, or None for all of the record's together.
        trimmed: whether the video is a trimmed clip.
    """

    video: Clip
    record: Record
    subjects: Subjects
    stream: str = ""
    marked_as: str | None = None
    trimmed: bool = False

    @property
    def name(self) -> str:
        """What the detector knows it by. It starts with the video's digest and a space."""
        return f"{self.video.digest} {self.stream}"

    @property
    def region(self) -> Region | None:
        return self.subjects.regions.get(self.stream)

    @property
    def duration(self) -> float:
        return self.record.duration or 0

    def for_detector(
        self, selection: Selection, extractor: FeatureExtractor, source: str
    ) -> fewshot.Recording:
        """Its features are read when the detector asks for them."""
        time = selection.split(self.record, self.marked_as)
        deleted = union((one.start, one.end) for one in self.record.watched if one.status == "deleted")
        lost = (one for one in self.record.unreadable if one.subject in ("", self.marked_as))
        marks = {
            (m.start, min(m.end, self.duration), m.label) for m in time.marks if m.start <= self.duration
        }
        return fewshot.Recording(
            self.duration,
            sorted(marks),
            background=intersection(deleted, time.background),
            watched=time.watched,
            gaps=union((one.start, min(one.end, self.duration)) for one in lost),
            features=partial(self._read, extractor),
            name=self.name,
            source=source,
            spot_checks=time.spot_checks,
        )

    def _read(self, extractor: FeatureExtractor, first: int, stop: int) -> fewshot.Features:
        fps = extractor.watcher.fps
        return extractor.features(self.video, self.subjects, start=first / fps, end=stop / fps)[self.stream]


def as_marked(clip: Clip) -> Marked:
    """A trimmed clip as a recording that shows its one action from end to end."""
    events = [Event(clip.name, 0, math.inf, clip.label)] * (clip.label != NOTHING)
    return Marked(clip, Record(clip.name, events, [Watched()]))


def take_of_clip(marked: Marked) -> Take:
    """The one take of a trimmed clip."""
    return Take(*marked, Subjects({"": marked.video.region} if marked.video.region else {}), trimmed=True)


def takes_of(marked: Marked, subjects: Subjects, extractor: FeatureExtractor) -> list[Take]:
    """A take for each subject that is both marked and watched, or else one for all together."""
    video, record = marked
    streams = list(subjects.regions) or [""]
    if subjects.tracks:
        streams = list(extractor.watch(video, None, subjects, end=extractor.watcher.step).subjects) or [""]
    by_name = {loosely(name): name for name in streams if name}
    is_named = any(loosely(name) in by_name for name in record.subjects)
    if len(streams) == 1 and not is_named:
        return [Take(video, record, subjects, streams[0])]
    if not record.marks and not record.subjects:  # nothing happens to anyone
        return [Take(video, record, subjects, name, name) for name in streams]
    if not (is_named or subjects.tracks):  # an example of one cage, for videos of several
        return [Take(video, record, Subjects())]
    if others := sorted({mark.subject for mark in record.marks if loosely(mark.subject) not in by_name}):
        raise UserError(
            f"{video.name} has marks of {some(name or 'no subject' for name in others)}, but its "
            f"{'tracks' if subjects.tracks else 'regions'} are {some(streams)}. Give each mark one of those "
            "in a column named subject"
        )
    named = (name for name in record.subjects if loosely(name) in by_name)
    return [Take(video, record, subjects, by_name[loosely(name)], name) for name in named]


def say_joined_subjects(takes: Sequence[Take], subjects: Subjects) -> None:
    """Names the recordings whose subjects can't be told apart."""
    joined = [take for take in takes if take.marked_as is None]
    if len(subjects.regions) > 1 and (names := some(take.video.name for take in joined)):
        text = f"No mark has a region's name as its subject, so the whole picture is learned from in {names}."
        say(Note("whole-picture", text))
    elif names := some(take.video.name for take in joined if len(take.record.subjects) > 1):
        text = (
            f"The subjects of {names} are learned together, since nothing says where each one is. "
            "To tell them apart, give --tracks, or a --region with each one's name."
        )
        say(Note("subjects-joined", text))
