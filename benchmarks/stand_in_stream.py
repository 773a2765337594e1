"""A stream that costs nothing, to measure all else: teaching, sharing out and writing.

Dask's workers import this module, so it must be on their path.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import av
import numpy as np
import torch

from runner.datasets.clips import Clip
from runner.datasets.probing import durations
from runner.models.streaming import CHUNK_SECONDS, Chunk, Watcher
from runner.prediction.extractor import FeatureExtractor

PERIOD, LABELS = 4, ("red", "green")  # the labels take turns, each for the first 2 s of a PERIOD
_WIDTH = 256  # of each of three descriptors


class StandInWatcher(Watcher):
    """Gives noise, with a pattern for each label at its times. It probes each video, but decodes none."""

    def watch(
        self, video: Clip, subjects=None, *, start=0, end=None, fps=None, progress=None
    ) -> Iterator[Chunk]:
        end = min(end or math.inf, self._duration(video))
        first, stop, size = (
            round(start * self.fps),
            math.ceil(end * self.fps - 1e-6),
            CHUNK_SECONDS * self.fps,
        )
        for at in range(first, stop, size):
            steps = torch.arange(at, min(at + size, stop))
            turn, moment = steps // (PERIOD * self.fps), steps % (PERIOD * self.fps)
            rows = (
                self._noise[steps % len(self._noise)]
                + self._noise[turn % 2] * (moment < 2 * self.fps)[:, None]
            )
            features = dict(zip("abc", rows.split(_WIDTH, dim=1), strict=True))
            yield Chunk("", at / self.fps, min((at + len(steps)) / self.fps, end), features)

    def _duration(self, video: Clip) -> float:
        if vars(self).get("_latest", (None,))[0] != video.digest:
            self._latest = video.digest, durations([video], self.decoding)[0]
        return self._latest[1]

    @cached_property
    def _noise(self) -> torch.Tensor:
        return torch.randn(4999, 3 * _WIDTH, generator=torch.Generator().manual_seed(0))


class StandInExtractor(FeatureExtractor):
    @cached_property
    def watcher(self) -> Watcher:
        return StandInWatcher("motion", self.machine, self.decoding)


def blank_video(path: Path, seconds: int) -> Path:
    """A grey video with a frame each second."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 1, {"preset": "ultrafast"}, width=16, height=16)
        for _ in range(seconds):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((16, 16, 3), 99, np.uint8))))
        container.mux(stream.encode())
    return path


def marked_video(folder: Path, ranges: int) -> Path:
    """A CSV of that many ranges, in a blank video that is as long as they need."""
    video, marks = blank_video(folder / f"{ranges}.mp4", PERIOD * ranges), folder / f"{ranges}.csv"
    rows = (f"{video.name},{PERIOD * n},{PERIOD * n + 2},{LABELS[n % 2]}" for n in range(ranges))
    marks.write_text("\n".join(["path,start,end,label", *rows]), encoding="utf-8")
    return marks
