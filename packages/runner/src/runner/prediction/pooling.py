"""Describing a clip by means over its stream, which costs nothing once a recording has been watched."""

from collections.abc import Iterator, Mapping, Sequence
from typing import BinaryIO

import numpy as np
import torch
from torch import Tensor

import fewshot
import vidsample
from runner.datasets.clips import Clip, Region
from runner.datasets.workers import Unreadable
from runner.errors import UserError
from runner.models.streaming import Chunk, Subjects, Watcher
from runner.progress import track


def pooled(steps: Mapping[str, Tensor]) -> dict[str, Tensor] | None:
    """(steps, D) -> (1, D): each descriptor's mean, and how that changes from one half to the other.

    Rows of NaN are left out, and if that leaves none, the result is None.
    """
    features = {}
    for name, part in steps.items():
        if not len(part := part[part[:, 0].isfinite()]):
            return None
        half = max(len(part) // 2, 1)
        features[name] = part.mean(dim=0, keepdim=True)
        features[f"{name} change"] = (part[-half:].mean(dim=0) - part[:half].mean(dim=0))[None] / 2
    return {name: features[name] for name in sorted(features)} or None


class PooledEmbedder:
    """Describes a clip by the means of its stream. It stands in for an `Embedder`."""

    def __init__(self, watcher: Watcher, zoom: float) -> None:
        self._watcher, self._zoom = watcher, zoom

    def stream(self, clips: Sequence[Clip]) -> Iterator[fewshot.Features | Unreadable]:
        """Each whole clip's features as a batch of one, or why it can't be read."""
        for clip in track(clips, "Watching", len(clips)):
            try:
                yield self.of_source(clip)
            except UserError as error:
                yield Unreadable(str(error))

    def of_source(
        self, source: Clip | BinaryIO | np.ndarray, *, region: Region | None = None, fps: float | None = None
    ) -> fewshot.Features:
        """The features of one clip, file object or array of frames."""
        try:
            items = self._watcher.watch(
                source, Subjects({"": region} if region else {}, zoom=self._zoom), fps=fps
            )
            chunks = [item.features for item in items if isinstance(item, Chunk)]
        except vidsample.VideoError as error:
            raise UserError(error.cause) from error
        if not chunks or not (features := pooled({n: torch.cat([c[n] for c in chunks]) for n in chunks[0]})):
            raise UserError("it has no frames that can be read")
        return features
