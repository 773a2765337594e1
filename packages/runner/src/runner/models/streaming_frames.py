"""Cutting each subject's pictures out of a video's frames. Workers run this, so it imports no torch."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

import vidsample
from runner.datasets.clips import Region
from runner.datasets.worker_process import still_working

WHOLE: Region = (0, 0, 1, 1)
Render = Callable[..., np.ndarray]  # (size, region=) -> that part of one frame, as uint8 RGB


class Gap(NamedTuple):
    """The seconds in which a subject can't be watched, and why."""

    subject: str
    start: float
    end: float
    cause: str


class Crops(NamedTuple):
    """A subject's pictures at consecutive steps, from step `index` until `end` seconds."""

    subject: str
    index: int
    end: float
    frames: np.ndarray  # uint8 (T, size, size, 3)
    before: np.ndarray | None  # if the box moves: each step's previous frame, cut out by this step's box


@dataclass(frozen=True)
class Cutting:
    """What to cut out of each frame, and how many steps to hand over at once."""

    fps: float
    size: int
    batch: int
    regions: Mapping[str, Region]  # by subject
    follow: bool = False
    tracks: Mapping[str, np.ndarray] = field(default_factory=dict)  # by subject, a box or NaN for each step

    @property
    def subjects(self) -> list[str]:
        return [*self.regions, *self.tracks]


@dataclass(frozen=True)
class Pass:
    """One pass over a source. `start` and `end` are seconds, and the rest as for `vidsample.FrameStream`."""

    source: "vidsample.Source | vidsample.Live"
    cutting: Cutting
    start: float = 0
    end: float | None = None
    source_fps: float | None = None
    threads: int = 1


class Opened(NamedTuple):
    """The first item of a pass: the seconds that the video is expected to last."""

    duration: float | None


def run_pass(job: Pass) -> Iterator[Opened | Crops | Gap]:
    """Decodes the source. Each subject's items come in time order, and cover all of the time."""
    with vidsample.FrameStream(
        job.source,
        job.cutting.fps,
        start=job.start,
        end=job.end,
        source_fps=job.source_fps,
        threads=job.threads,
        heartbeat=still_working,
    ) as stream:
        yield Opened(stream.duration)
        cutter = Cutter(job.cutting, stream.size)
        for item in stream:
            if isinstance(item, vidsample.Gap):
                yield from cutter.flush()
                yield from (
                    Gap(subject, item.start, item.end, item.cause) for subject in job.cutting.subjects
                )
            else:
                yield from cutter.add(item.index, item.end, partial(stream.pixels, item))
        yield from cutter.flush()


class Cutter:
    """Takes frames step by step, and gives each subject's `Crops` in batches."""

    def __init__(self, cutting: Cutting, picture: tuple[int, int]) -> None:
        self._cutting = cutting
        self._steps: list[tuple[int, float, list[np.ndarray]]] = []

    def add(self, index: int, end: float, render: Render) -> Iterator[Crops | Gap]:
        size = (self._cutting.size,) * 2
        self._steps.append((index, end, [render(size, region=one) for one in self._cutting.regions.values()]))
        if (index + 1) % self._cutting.batch == 0:
            yield from self.flush()

    def flush(self) -> Iterator[Crops | Gap]:
        """What is held back. Call it at the end, and before a gap."""
        if steps := self._steps:
            self._steps = []
            for row, subject in enumerate(self._cutting.regions):
                yield Crops(subject, steps[0][0], steps[-1][1], np.stack([s[2][row] for s in steps]), None)
