"""Watching many videos, and the parts of long ones, on all the cores of a machine or on a cluster."""

import math
import os
import socket
from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

import torch

import vidsample
from runner.annotations.record import Event, Record
from runner.batching import batched
from runner.datasets.clips import Clip
from runner.datasets.probing import durations
from runner.datasets.workers import Unreadable
from runner.errors import UserError, counted
from runner.models.streaming import CHUNK_SECONDS, Gap
from runner.prediction.cluster import Cluster
from runner.prediction.decoding import Scores
from runner.prediction.extractor import as_clip
from runner.prediction.scanner import Scanner
from runner.prediction.threads import Advance, Threads, stepwise
from runner.progress import progress_bar, silenced

# A part starts some seconds early, to give the features of a whole pass. That costs a few percent of this.
PART_SECONDS = 10 * CHUNK_SECONDS
_EVENTS_A_JOB = 20  # whose cycles are counted

Pool = Threads[Scanner] | Cluster[Scanner]
Outcome = Record | list[Scores | Gap] | str  # of a whole video, of a part, or why there is none


class Job(NamedTuple):
    """A whole video or, if it is cut into several `parts`, the one from `start` seconds on."""

    video: Clip
    expected: bool  # whether a worker elsewhere must find the file, since this machine does
    parts: int = 1
    start: float = 0
    end: float | None = None
    duration: float = 0  # of the video


def scan_videos(
    scanner: Scanner, videos: Sequence[Clip], cluster: str | None = None
) -> Generator[Record, None, None]:
    """Yields each video's record, in order, as soon as it is done. Only a few jobs are held at a time.

    The events are the same however the work is shared.
    """
    if not videos:
        return
    jobs = (_job(video, elsewhere=bool(cluster)) for video in videos)
    with (
        _pool(scanner, videos, cluster) as pool,
        progress_bar(f"Watching {counted(len(videos), 'video')}, %", 100) as advance,
    ):
        if scanner.can_split and (cluster or pool.size > 1):
            jobs = (part for job, found in pool.map(_measure, jobs) for part in _parts(job, found))
        done = pool.map(_run, jobs, lambda job, share: advance(100 * share / job.parts / len(videos)))
        for job, outcome in done:
            if job.parts > 1:  # its other parts come next
                yield _assembled(scanner, pool, job, chain([(job, outcome)], islice(done, job.parts - 1)))
            else:
                yield outcome if isinstance(outcome, Record) else scanner.failure(job.video, str(outcome))


def _job(video: Clip, *, elsewhere: bool) -> Job:
    is_there = os.path.exists(video.path)  # noqa: PTH110 - Path's own raises for long names
    return Job(replace(video, path=video.path.absolute()), elsewhere and is_there)


def _pool(scanner: Scanner, videos: Sequence[Clip], cluster: str | None) -> AbstractContextManager[Pool]:
    if cluster:
        return Cluster(cluster, scanner)
    if not scanner.windows.is_stream:  # a clip backbone's batches keep all cores busy
        return Threads([scanner], 1)
    jobs = len(videos)
    if jobs < torch.get_num_threads() and scanner.can_split:  # one long video may have work for every core
        lengths = durations([as_clip(video) for video in videos], scanner.extractor.decoding)
        jobs = sum(1 if isinstance(one, Unreadable) else _count_parts(one) for one in lengths)
    return Threads([replace(scanner, extractor=one) for one in scanner.extractor.on_each_device()], jobs)


def _count_parts(duration: float) -> int:
    return max(round(duration / PART_SECONDS), 1)


def _parts(job: Job, found: tuple[Clip, float] | str) -> Iterator[Job]:
    """The last part has no end, since a damaged video may have a gap after its last frame."""
    video, duration = (job.video, 0) if isinstance(found, str) else found
    count = _count_parts(duration)
    for number in range(count):
        end = (number + 1) * PART_SECONDS if number + 1 < count else None
        yield job._replace(video=video, parts=count, start=number * PART_SECONDS, end=end, duration=duration)


def _assembled(scanner: Scanner, pool: Pool, job: Job, done: Iterator[tuple[Job, Outcome]]) -> Record:
    """A video's record from its parts' scores. A part that failed is a gap."""
    video, causes = job.video, []

    def items() -> Iterator[Scores | Gap]:
        subjects = dict.fromkeys(scanner.subjects.regions or [""])
        for part, outcome in done:
            if isinstance(outcome, list):
                subjects = dict.fromkeys(item.subject for item in outcome) or subjects
                yield from outcome
            else:
                causes.append(str(outcome))
                yield from (Gap(name, part.start, part.end or part.duration, causes[-1]) for name in subjects)

    record = scanner.decode(video, items())
    if len(causes) == job.parts:
        return scanner.failure(video, causes[0])
    cyclic = [event for event in record.events if event.label in scanner.cyclic]
    events = [event for event in record.events if event.label not in scanner.cyclic]
    for (_, uncounted), outcome in pool.map(_count, ((video, one) for one in batched(cyclic, _EVENTS_A_JOB))):
        events += uncounted if isinstance(outcome, str) else outcome
    return replace(record, events=events)


def _measure(scanner: Scanner, job: Job, advance: Advance) -> tuple[Clip, float]:
    """The video with its digest, and its seconds. If it can't be opened, `_run` will find out why."""
    with silenced():
        video = _seen(job)
        (duration,) = durations([video], scanner.extractor.decoding)
    return video, 0 if isinstance(duration, Unreadable) else duration


def _run(scanner: Scanner, job: Job, advance: Advance) -> Outcome:
    with silenced():  # the run has one progress bar
        video, progress = _seen(job), stepwise(advance, job.start, job.end)
        outcome: Outcome
        try:
            if job.parts == 1:
                outcome = scanner.scan(video, progress)
            else:
                outcome = list(scanner.score(video, job.start, job.end, progress))
        except vidsample.VideoError as error:
            outcome = error.cause
    progress(math.inf, job.start + 1)  # whatever is left of the job's share
    return outcome


def _count(scanner: Scanner, job: tuple[Clip, Sequence[Event]], advance: Advance) -> list[Event]:
    with silenced():
        return scanner.counted(job[1], job[0])


def _seen(job: Job) -> Clip:
    """The job's video with its digest, if this worker sees it too."""
    if job.expected and not os.path.exists(job.video.path):  # noqa: PTH110
        raise UserError(
            f"the worker on {socket.gethostname()} can't see {job.video.path}. Every worker must find the "
            "videos under the same path as this machine does, as on a shared drive"
        )
    return as_clip(job.video)
