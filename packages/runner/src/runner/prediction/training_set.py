"""All that a recogniser is to learn from: a support, a choice of its labels, and whom to watch in it."""

from dataclasses import replace
from functools import cached_property
from statistics import median

from runner.annotations.record import Record
from runner.datasets.clips import Clip, Region, grouped
from runner.errors import UserError
from runner.models.streaming import Subjects
from runner.notes import Note
from runner.prediction.examples import spread
from runner.prediction.extractor import FeatureExtractor
from runner.prediction.index import Labels
from runner.prediction.records import Seconds
from runner.prediction.saved import Saved
from runner.prediction.settings import Selection
from runner.prediction.support import NOTHING, Marked, Support, classes_to_learn
from runner.prediction.takes import Take, as_marked, say_joined_subjects, take_of_clip, takes_of
from runner.prediction.watching import readable, watch_takes
from runner.progress import say

CLIPS_A_CLASS = 20  # trimmed clips that are watched to find events; more add little


class TrainingSet:
    """A `support`, on top of all that an `earlier` recogniser was taught. No video is read until needed.

    Args:
        subjects: whom to watch in the marked recordings.
        clip_region: the part of trimmed clips to look at.

    Attributes:
        fresh: the digests of the support's videos. What `earlier` learned of these is learned anew.
        counts: how many examples each label has, the earlier ones too.
        clips: the support's trimmed clips. Those of labels that `only` leaves out show `NOTHING`.
    """

    def __init__(
        self,
        support: Support,
        extractor: FeatureExtractor,
        selection: Selection,
        subjects: Subjects,
        clip_region: Region | None = None,
        earlier: Saved | None = None,
    ) -> None:
        self.extractor, self.subjects, self.earlier = extractor, subjects, earlier
        self.selection = earlier.selection_for(selection) if earlier else selection
        self.clip_region = clip_region or (earlier.index.clip_region if earlier else None)
        before = earlier.labels_to_extend() if earlier else Labels()
        self._support = support = support.over(before.recordings)
        self.videos: list[Clip] = [*support.clips, *(one.video for one in support.recordings)]
        self.fresh = {video.digest for video in self.videos}
        self._before = before.without(self.fresh)
        self.counts = support.labels + self._before.counts()
        self.classes = classes_to_learn(self.counts, self.selection)
        self.clips = [
            replace(
                clip, label=clip.label if clip.label in self.classes else NOTHING, region=self.clip_region
            )
            for clip in support.clips
            if clip.label not in self.selection.ignore
        ]
        self.has_ranges = bool(support.recordings or self._before.recordings)
        if not self.has_ranges and len({*self.classes, *(clip.label for clip in self.clips)}) < 2:
            raise UserError(
                f"the support has one class, {self.classes[0]}; it takes two or more to choose between"
            )
        self._watched: dict[bool, list[Take]] = {}

    @cached_property
    def labels(self) -> Labels:
        """All that people have said, by each video's digest."""
        return Labels.model_construct(
            recordings=self._before.recordings | {one.video.digest: one.record for one in self._recordings},
            clips=self._before.clips | {clip.digest: clip.label for clip in self._support.clips},
        )

    @cached_property
    def recording_takes(self) -> list[Take]:
        """Each subject of each marked recording, before any of it is watched."""
        takes = [take for one in self._recordings for take in takes_of(one, self.subjects, self.extractor)]
        say_joined_subjects(takes, self.subjects)
        return takes

    @cached_property
    def clip_takes(self) -> list[Take]:
        """Those of the trimmed clips from which events are learned."""
        by_label = grouped(self.clips, lambda clip: clip.label)
        chosen = [as_marked(clip) for own in by_label.values() for clip in spread(own, CLIPS_A_CLASS)]
        return list(map(take_of_clip, readable(chosen, self.extractor)))

    @cached_property
    def zoom(self) -> float:
        """The side of the box that follows a small subject, as a fraction of the picture's. 1 is no box."""
        if self.subjects.zoom is not None:
            return self.subjects.zoom
        takes = self.recording_takes or self.clip_takes
        takes = [take for take in takes if take.record.marks] or takes
        marked = {
            take.video: [(mark.start, min(mark.end, take.duration)) for mark in take.record.marks]
            for take in takes
            if take.subjects == takes[0].subjects
        }
        zoom = (
            self.extractor.watcher.fitted(takes[0].subjects, list(marked.items())).zoom or 1 if takes else 1
        )
        if zoom < 1:
            say(
                Note(
                    "zoom", f"The subject is small, so a box of {zoom:.0%} of the picture's side follows it."
                )
            )
        return zoom

    @cached_property
    def usual_length(self) -> float:
        """The seconds of the median example."""
        lengths = [
            min(mark.end, record.duration or mark.end) - mark.start
            for record in (*self.labels.recordings.values(), *(take.record for take in self.clip_takes))
            for mark in record.marks
            if mark.label in self.classes
        ]
        return median(lengths) if lengths else self.earlier.usual_length if self.earlier else 0

    def watched(self, *, streams: bool) -> list[Take]:
        """All takes, with their gaps. The first call watches them, and with `streams` caches those."""
        if streams not in self._watched:
            takes = [*self.recording_takes, *self.clip_takes]
            if streams:
                takes = [replace(take, subjects=replace(take.subjects, zoom=self.zoom)) for take in takes]
            by_video = list(grouped(takes, lambda take: (take.video.digest, take.trimmed)).values())
            self._watched[streams] = watch_takes(by_video, self.selection, self.extractor, streams=streams)
        return self._watched[streams]

    def seconds(self, *, streams: bool) -> Seconds:
        """How the marked recordings' time is taken."""
        records: list[tuple[Record, str | None]] = [
            (take.record, take.marked_as) for take in self.watched(streams=streams) if not take.trimmed
        ]
        apart = len(self.subjects.regions) > 1 or self.subjects.tracks
        for record in self._before.recordings.values():
            subjects = record.subjects if apart else ()
            records += [(record, subject) for subject in subjects] or [(record, None)]
        sums = [0.0] * 4
        for record, subject in records:
            split = self.selection.split(record, subject).seconds
            sums = [a + b for a, b in zip(sums, (*split, (record.duration or 0) - sum(split)), strict=True)]
        return Seconds(*(round(max(seconds, 0), 3) for seconds in sums))

    @cached_property
    def _recordings(self) -> list[Marked]:
        """Those that open, in an order that doesn't depend on the order of the files' rows."""
        return readable(sorted(self._support.recordings, key=lambda one: one.video.digest), self.extractor)
