"""Watching the support's videos, and handing them to the event detector."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import fewshot
from runner.annotations.intervals import Interval, intersection, union
from runner.annotations.record import Event, Record, Unreadable, Watched
from runner.annotations.text import loosely
from runner.datasets import workers
from runner.datasets.clips import Clip, Region
from runner.datasets.probing import durations, find_gaps
from runner.errors import UserError, listing, some
from runner.models.streaming import CHUNK_SECONDS, Subjects
from runner.notes import Note
from runner.prediction.extractor import FeatureExtractor
from runner.prediction.settings import Selection, sole_region
from runner.prediction.support import NOTHING, TEST_PART, Marked
from runner.prediction.threads import Advance, Threads, stepwise
from runner.progress import progress_bar, say

_CONTEXT_SECONDS = 11  # that the detector may read on either side of the time that it learns from
_PART_SECONDS = 10 * CHUNK_SECONDS  # that one thread watches at a time


@dataclass(frozen=True)
class Take:
    """One subject in one of the support's videos.

    Attributes:
        record: with the duration, and whatever couldn't be read of the time that is learned from.
        subjects: whom the video's pass watches; and `stream`, which of them this is.
        marked_as: the subject that the record has for it, or None for all of the record's together.
    """

    video: Clip
    record: Record
    subjects: Subjects
    stream: str = ""
    marked_as: str | None = None
    trimmed: bool = False

    @property
    def region(self) -> Region | None:
        return self.subjects.regions.get(self.stream)

    def read(self, extractor: FeatureExtractor, first: int, stop: int) -> fewshot.Features:
        """The features of the steps from `first` up to `stop`."""
        fps = extractor.watcher.fps
        return extractor.features(self.video, self.subjects, start=first / fps, end=stop / fps)[self.stream]

    def for_detector(
        self, selection: Selection, extractor: FeatureExtractor, source: str
    ) -> fewshot.Recording:
        """Its name starts with the video's digest."""
        time, duration = selection.split(self.record, self.marked_as), self.record.duration or 0
        deleted = union((one.start, one.end) for one in self.record.watched if one.status == "deleted")
        lost = (one for one in self.record.unreadable if one.subject in ("", self.marked_as or self.stream))
        marks = {
            (mark.start, min(mark.end, duration), mark.label) for mark in time.marks if mark.start < duration
        }
        return fewshot.Recording(
            duration,
            sorted(marks),
            background=intersection(deleted, time.background),
            watched=time.watched,
            gaps=union((one.start, min(one.end, duration)) for one in lost),
            features=partial(self.read, extractor),
            name=f"{self.video.digest} {self.stream}",
            source=source,
        )


class _Part(NamedTuple):
    number: int  # of the video
    video: Clip
    subjects: Subjects
    start: float
    end: float


def as_marked(clip: Clip) -> Marked:
    """A trimmed clip as a recording that shows its one action from end to end."""
    events = [Event(clip.name, 0, math.inf, clip.label)] * (clip.label != NOTHING)
    return Marked(clip, Record(clip.name, events, [Watched()]))


def readable(marked: Sequence[Marked], extractor: FeatureExtractor) -> list[Marked]:
    """The videos that open, each record with its duration. The others are refused, or skipped and named."""
    found, causes = [], {}
    for one, seconds in zip(marked, durations([m.video for m in marked], extractor.decoding), strict=True):
        if isinstance(seconds, workers.Unreadable):
            causes[one.video.name] = seconds.cause
        else:
            found.append(Marked(one.video, replace(one.record, duration=seconds)))
    workers.refuse_unreadable(causes, extractor.decoding)
    if causes:
        say(Note("unreadable", f"Unreadable support videos left out: {len(causes)}{listing(causes)}"))
    return found


def take_of_clip(marked: Marked) -> Take:
    """The one take of a trimmed clip."""
    return Take(*marked, Subjects({"": marked.video.region} if marked.video.region else {}), trimmed=True)


def takes_of(marked: Marked, subjects: Subjects) -> list[Take]:
    """A take for each subject that is both marked and watched, or else one for all together."""
    video, record = marked
    if subjects.tracks and record.subjects:
        return [Take(video, record, subjects, name, name) for name in record.subjects]
    regions = {loosely(name): name for name in subjects.regions}
    if any(loosely(name) in regions for name in record.subjects):
        if others := sorted({mark.subject for mark in record.marks if loosely(mark.subject) not in regions}):
            raise UserError(
                f"{video.name} has marks of {some(name or 'no subject' for name in others)}, but the regions "
                f"are {some(subjects.regions)}. Give each mark one of those as its subject"
            )
        spelled = {regions.get(loosely(name)): name for name in record.subjects}
        return [Take(video, record, subjects, name, spelled.get(name, name)) for name in subjects.regions]
    if sole_region(subjects):
        return [Take(video, record, subjects, next(iter(subjects.regions)))]
    return [Take(video, record, Subjects())]


def watch_takes(
    by_video: Sequence[Sequence[Take]], selection: Selection, extractor: FeatureExtractor, *, streams: bool
) -> list[Take]:
    """Looks at the time that is to be learned from, and notes in each record what can't be read of it.

    With `streams`, the features of that time are cached.
    """
    seen: list[list[Record]] = [[] for _ in by_video]
    if streams:
        parts = [
            _Part(number, takes[0].video, takes[0].subjects, start, end)
            for number, takes in enumerate(by_video)
            for start, end in _parts(takes, selection)
        ]
        with (
            progress_bar(
                "Watching the examples, seconds", sum(part.end - part.start for part in parts)
            ) as advance,
            Threads(extractor.on_each_device(), len(parts)) as threads,
        ):
            for part, found in threads.map(
                _watch, parts, lambda part, share: advance(share * (part.end - part.start))
            ):
                seen[part.number].append(found)
    else:
        all_gaps = find_gaps([takes[0].video for takes in by_video], extractor.decoding)
        for records, gaps in zip(seen, all_gaps, strict=True):
            if isinstance(gaps, workers.Unreadable):
                records.append(Record("", unreadable=[Unreadable(cause=gaps.cause)]))
            else:
                records.append(Record("", unreadable=[Unreadable(g.start, g.end, g.cause) for g in gaps]))
    takes = [_with_gaps(take, records) for own, records in zip(by_video, seen, strict=True) for take in own]
    causes = {
        f"{take.video.name}, {one.start:g} to {min(one.end, take.record.duration or 0):g} s": one.cause
        for take in takes
        for one in take.record.unreadable
        if one.cause != TEST_PART and one.start < (take.record.duration or 0)
    }
    if causes:
        say(
            Note(
                "unreadable-time", f"Time that can't be watched, and so isn't learned from:{listing(causes)}"
            )
        )
    return takes


def _parts(takes: Sequence[Take], selection: Selection) -> Iterator[Interval]:
    """The time to watch, in pieces that share no chunk of the cache."""
    duration = takes[0].record.duration or 0
    splits = [selection.split(take.record, take.marked_as) for take in takes]
    known = [span for time in splits for span in (*time.watched, *((m.start, m.start) for m in time.marks))]
    chunks = union(
        (
            max((start - _CONTEXT_SECONDS) // CHUNK_SECONDS, 0),
            math.ceil((end + _CONTEXT_SECONDS) / CHUNK_SECONDS),
        )
        for start, end in known
    )
    for first, stop in chunks:
        end = min(stop * CHUNK_SECONDS, duration)
        for start in range(int(first) * CHUNK_SECONDS, math.ceil(end), _PART_SECONDS):
            yield start, min(start + _PART_SECONDS, end)


def _watch(extractor: FeatureExtractor, part: _Part, advance: Advance) -> Record:
    found = extractor.watch(
        part.video, stepwise(advance, part.start, part.end), part.subjects, start=part.start, end=part.end
    )
    if found.duration is not None and found.duration < part.end - extractor.watcher.step:
        return replace(
            found, unreadable=[*found.unreadable, Unreadable(found.duration, cause="it has no frames here")]
        )
    return found


def _with_gaps(take: Take, seen: Sequence[Record]) -> Take:
    names = {name for record in seen for name in record.subjects}
    if take.subjects.tracks and names and take.stream not in names:
        raise UserError(
            f"{take.video.name} has marks of {take.stream}, but its tracks are of {some(sorted(names))}. "
            "Give each mark one of those as its subject"
        )
    own = [
        replace(one, subject=take.marked_as or "")
        for record in seen
        for one in record.unreadable
        if one.subject in ("", take.stream)
    ]
    return replace(take, record=replace(take.record, unreadable=[*take.record.unreadable, *own]))


def say_joined_subjects(takes: Sequence[Take], subjects: Subjects) -> None:
    """Names the recordings whose subjects can't be told apart."""
    whole = [take for take in takes if take.marked_as is None]
    if (len(subjects.regions) > 1 or subjects.tracks) and whole:
        names = some(take.video.name for take in whole)
        text = f"No mark's subject is a region or a track, so the whole picture is learned from in {names}."
        say(Note("whole-picture", text))
    elif several := [take.video.name for take in whole if len(take.record.subjects) > 1]:
        text = (
            f"The subjects of {some(several)} are learned together, since nothing says where each one is. "
            "To tell them apart, give --tracks, or a --region with each one's name."
        )
        say(Note("subjects-joined", text))
