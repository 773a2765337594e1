"""Giving each of some videos one label: by examples, by a classifier's logits, or by names alone."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, BinaryIO, Self, cast

import numpy as np
from torch import Tensor

import fewshot
from fewshot.features import parts
from runner.datasets.clips import Clip, Region
from runner.datasets.loading import FilePath, load_unlabelled
from runner.datasets.workers import Unreadable
from runner.errors import UserError
from runner.models.embedding import Embedder
from runner.models.words import Names
from runner.prediction.pooling import PooledEmbedder
from runner.prediction.records import Prediction
from runner.progress import say

Video = FilePath | BinaryIO | np.ndarray


@dataclass(frozen=True)
class Labeller:
    """`embedder` describes a video, and `judge` makes a row of its name and its features."""

    model: str
    embedder: Embedder | PooledEmbedder
    judge: Callable[[str, fewshot.Features], Prediction]

    @classmethod
    def of_classifier(cls, model: str, embedder: Embedder, classes: Sequence[str]) -> Self:
        """A classifier's features are its logits."""
        return cls(
            model, embedder, lambda video, x: _likeliest(video, model, classes, parts(x)[0].softmax(dim=1))
        )

    @classmethod
    def of_names(cls, model: str, names: Names) -> Self:
        return cls(
            model,
            names.embedder,
            lambda video, x: _likeliest(video, model, names.classes, names.probabilities(x)),
        )

    def predict(
        self, videos: Video | Iterable[Video], region: Region | None, fps: float | None
    ) -> list[Prediction]:
        """A row for each video, in order."""
        is_frames = isinstance(videos, np.ndarray) and videos.ndim != 5
        rows: list[Prediction] = []
        for is_path, run in groupby([videos] if is_frames else _several(videos), _is_path):
            if is_path:
                rows += self.label_clips(find_videos(cast(Iterable[FilePath], run), region))
            else:
                rows += [self._label_source(source, region, fps) for source in run]
        return rows

    def label_clips(self, clips: Sequence[Clip]) -> Iterator[Prediction]:
        """A row for each clip."""
        for clip, features in zip(clips, self.embedder.stream(clips), strict=True):
            if isinstance(features, Unreadable):
                yield Prediction(clip.name, self.model, error=features.cause)
            else:
                yield self.judge(clip.name, features)

    def _label_source(self, source: Any, region: Region | None, fps: float | None) -> Prediction:
        is_frames = isinstance(source, np.ndarray)
        name = "frames" if is_frames else str(getattr(source, "name", "file object"))
        try:
            features = self.embedder.of_source(source, region=region, fps=fps if is_frames else None)
        except UserError as error:
            return Prediction(name, self.model, error=str(error))
        except (TypeError, ValueError) as error:
            raise UserError(str(error)) from error
        return self.judge(name, features)


def find_videos(
    places: FilePath | Iterable[FilePath], region: Region | None = None, *, digests: bool = True
) -> list[Clip]:
    """These files and the videos below these folders, as clips of the region. What is skipped is said."""
    places = list(_several(places))
    if not all(map(_is_path, places)):
        raise UserError("give the paths of videos or folders; only `predict` takes frames and file objects")
    found = load_unlabelled(places, digests=digests)
    say(*found.notes)
    return [replace(clip, region=region) for clip in found.clips]


def _likeliest(video: str, model: str, classes: Sequence[str], probabilities: Tensor) -> Prediction:
    chances = dict(zip(classes, probabilities[0].tolist(), strict=True))
    closest = max(chances, key=chances.__getitem__)
    return Prediction(video, model, closest, chances[closest], closest, chances)


def _is_path(video: object) -> bool:
    return isinstance(video, str | os.PathLike)


def _several(videos: Any) -> Iterable[Any]:
    """`videos`, or a list of it if it is one path or one file object."""
    return [videos] if _is_path(videos) or hasattr(videos, "read") else videos
