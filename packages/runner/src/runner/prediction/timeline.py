"""Labelling a long video, window by window. Only a few windows' frames are held at a time."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial
from itertools import groupby, pairwise
from pathlib import Path
from statistics import fmean, median

import numpy as np
import torch

import vidsample
from runner.datasets.reading import read_spans
from runner.datasets.workers import Unreadable, decode_each
from runner.errors import UserError
from runner.params import Input
from runner.prediction.recognizer import FilePath, Recognizer
from runner.prediction.records import Segment
from runner.progress import track

_WINDOWS_A_READ = 6  # neighbours share their frames' decoding
_SHORTEST = 0.2  # seconds

Window = tuple[float, float]


def timeline(recognizer: Recognizer, video: FilePath, window: float | None = None) -> list[Segment]:
    """Windows of `window` seconds overlap by half; by default they are as long as the support clips.

    Each half window is judged by the windows that cover it, and neighbours with one label become a segment.
    """
    if window is not None and not _SHORTEST <= window < float("inf"):
        raise UserError(f"window must be at least {_SHORTEST} seconds, got {window}")
    name, timeout = os.fspath(video), recognizer.embedder.decoding.timeout
    (info,) = decode_each(vidsample.probe, [Path(video)], timeout=timeout)
    if isinstance(info, Unreadable):
        return [Segment(name, recognizer.name, error=info.cause)]
    halves = max(1, round(2 * info.duration / (window or _usual_length(recognizer))))
    edges = np.linspace(0, info.duration, halves + 1).tolist()
    windows = list(zip(edges, edges[2:], strict=False)) or [(0, info.duration)]
    judged = list(track(_judge(recognizer, Path(video), windows), "Watching", len(windows)))
    cells = [
        _cell(recognizer, Segment(name, recognizer.name, start, end), judged[max(0, index - 1) : index + 1])
        for index, (start, end) in enumerate(pairwise(edges))
    ]
    return [_joined(list(run)) for _, run in groupby(cells, lambda cell: (cell.label, cell.error))]


def _judge(recognizer: Recognizer, path: Path, windows: list[Window]) -> Iterator[list[float] | Unreadable]:
    """For each window, the classes' probabilities followed by its strangeness."""
    embedder = recognizer.embedder
    jobs = [windows[start : start + _WINDOWS_A_READ] for start in range(0, len(windows), _WINDOWS_A_READ)]
    read = partial(_read, path=path, input=embedder.record.input, decoder=embedder.decoding.decoder)
    reads = decode_each(read, jobs, timeout=embedder.decoding.timeout, workers=2, ahead=1)
    clips = (
        clip
        for job, frames in zip(jobs, reads, strict=True)
        for clip in ([frames] * len(job) if isinstance(frames, Unreadable) else frames)
    )
    for features in embedder.encoder.each(clips):
        if isinstance(features, Unreadable):
            yield features
        else:
            verdict = recognizer.judge(features)
            yield [*verdict.probabilities[0].tolist(), float(verdict.strangeness)]


def _read(windows: list[Window], path: Path, input: Input, decoder: vidsample.Decoder) -> np.ndarray:
    video = _opened(path, decoder)
    return read_spans(video, input, [video.between(*window) for window in windows])


_opened = lru_cache(maxsize=1)(vidsample.Video)  # a worker indexes the file once


def _cell(recognizer: Recognizer, blank: Segment, covering: list[list[float] | Unreadable]) -> Segment:
    if causes := [one.cause for one in covering if isinstance(one, Unreadable)]:
        return replace(blank, error=causes[0])
    probabilities, strangeness = torch.tensor(covering).mean(dim=0).tensor_split([-1])
    return replace(
        blank, label=recognizer.label(probabilities, strangeness), probability=float(probabilities.max())
    )


def _joined(cells: list[Segment]) -> Segment:
    shares = [cell.probability for cell in cells if cell.probability is not None]
    start, end = (round(time or 0, 3) for time in (cells[0].start, cells[-1].end))
    return replace(cells[0], start=start, end=end, probability=fmean(shares) if shares else None)


def _usual_length(recognizer: Recognizer) -> float:
    """The median of some support clips, kept between 1 and 10 seconds."""
    files = (
        [clip.path for clip in recognizer.support.clips if clip.path.is_file()] if recognizer.support else []
    )
    lengths = [vidsample.probe(file).duration for file in files[:: len(files) // 10 + 1]]
    return min(max(median(lengths or [4]), 1), 10)
