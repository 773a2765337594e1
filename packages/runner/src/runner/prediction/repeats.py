"""Finding the stretches of videos in which a movement repeats, with no teaching."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from fewshot.repetitions.counting import find_repetitions
from runner.datasets.clips import Clip, Region
from runner.datasets.loading import FilePath, load_unlabelled
from runner.datasets.workers import Unreadable
from runner.models.streaming_frames import Gap
from runner.models.streaming_subjects import Subjects
from runner.params import Decoding
from runner.prediction.cycles import watch_cycles
from runner.progress import say, track


@dataclass(frozen=True)
class Repeat:
    """A stretch of a video, in seconds, and the number of cycles in it.

    A video in which nothing repeats has one row with no times and a count of 0. Time that can't be watched
    has a row with an `error` and no count.
    """

    video: str
    start: float | None = None
    end: float | None = None
    count: int | None = None
    error: str | None = None


def find_repeats(
    videos: FilePath | Iterable[FilePath], *, region: Region | None = None, throughout: bool = False
) -> list[Repeat]:
    """The stretches that repeat at least twice, with a cycle of 0.22 to 7 seconds, video by video.

    Args:
        videos: a file, a folder of them, or a list of these.
        region: (left, top, right, bottom) as fractions of the picture: the part to look at.
        throughout: whether each video is known to repeat from start to end. Faint cycles, which could be
            chance, are then counted too.
    """
    region = Subjects({"": region}).regions[""] if region else None
    found = load_unlabelled([videos] if isinstance(videos, str | os.PathLike) else videos)
    say(*found.notes)
    rows: list[Repeat] = []
    for clip in track(found.clips, "Counting", len(found.clips)):
        rows += list(_rows(replace(clip, region=region), throughout)) or [Repeat(clip.name, count=0)]
    return rows


def _rows(clip: Clip, throughout: bool) -> Iterator[Repeat]:
    for run in watch_cycles(clip, Decoding(), throughout=throughout):
        if isinstance(run, Unreadable):
            yield Repeat(clip.name, error=run.cause)
        elif isinstance(run, Gap):
            yield Repeat(clip.name, round(run.start, 2), round(run.end, 2), error=run.cause)
        else:
            for start, end, cycles in find_repetitions(run.progress, run.fps):
                yield Repeat(clip.name, round(run.start + start, 2), round(run.start + end, 2), cycles)
