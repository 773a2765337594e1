"""A model's two ways to describe video: a clip as a whole, and a recording step by step."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

import vidsample
from motionexcite.streams.presets import STREAMS
from runner.annotations.record import Record, Unreadable
from runner.datasets.clips import Clip
from runner.datasets.digests import with_digests
from runner.datasets.loading import FilePath
from runner.errors import UserError
from runner.machine import Machine
from runner.models.catalog import open_model
from runner.models.embedding import Embedder
from runner.models.names import DEFAULT, RECOGNIZER, find_model
from runner.models.streaming import Chunk, Gap, Subjects, Watcher
from runner.models.words import extend
from runner.params import Decoding
from runner.prediction.index import Index
from runner.terminal import valid_text

Progress = Callable[[float, float | None], object]  # the seconds reached, and the video's length if known


class FeatureExtractor:
    """Turns videos into features, through the cache. It needs no labels, and threads may share it.

    Networks are loaded only when a video isn't cached. Give one extractor to many `Recognizer`s, and they
    are loaded once.

    Args:
        model: a built-in or published model's name, or the folder of a checkpoint or a saved recogniser.
        head: replaces the model's own with one that needs no training.

    Attributes:
        folder: that of the saved recogniser, if `model` names one; and `index`, its recognizer.json.
        stream: the name of the model's stream backbone. Only `fast`, `default` and `best` have one; other
            models watch a recording through windows, each of which they take for a clip.
    """

    def __init__(
        self,
        model: FilePath = DEFAULT,
        *,
        head: str | None = None,
        machine: Machine | None = None,
        decoding: Decoding | None = None,
    ) -> None:
        name = os.fspath(model)
        found = Path(name) if Path(name, RECOGNIZER).is_file() else find_model(name)
        self.folder = found if found and (found / RECOGNIZER).exists() else None
        self.index = Index.read(self.folder) if self.folder else None
        self.stream = (
            self.index.stream_name if self.index else name if name in STREAMS and not found else None
        )
        self.checkpoint = open_model(self.folder or name, head)
        self.machine, self.decoding = machine or Machine.choose(), decoding or Decoding()
        self._with_words: dict[str, Embedder] = {}
        self._surveyed: dict[tuple[str, str], Record] = {}

    @cached_property
    def embedder(self) -> Embedder:
        """Describes whole clips."""
        return Embedder(self.checkpoint, self.machine, self.decoding)

    def with_words(self, model: str) -> Embedder:
        """`embedder`, with the features that a `model` of words compares with the classes' names."""
        if model not in self._with_words:
            self._with_words[model] = extend(self.embedder, model)
        return self._with_words[model]

    @cached_property
    def watcher(self) -> Watcher:
        """Describes each step of a recording."""
        if self.stream is None:
            raise UserError(
                f"{self.checkpoint.record.name} watches through windows, and this needs a model that watches "
                "frame by frame. Teach with --model fast, default or best, and without --window"
            )
        return Watcher(self.stream, self.machine, self.decoding)

    def watch(
        self,
        video: FilePath | Clip,
        progress: Progress | None = None,
        subjects: Subjects | None = None,
        *,
        start: float = 0,
        end: float | None = None,
    ) -> Record:
        """Computes and caches the features of a video, or of its seconds from `start` to `end`.

        Returns a record with no events, which says what can't be read. Its `duration` is the last time that
        was reached, or None if the video can't be opened. `progress` may raise, to stop.
        """
        video = as_clip(video)
        key = video.digest, repr(subjects or Subjects())
        if whole := self._surveyed.get(key):
            return whole.renamed(video.name)
        gaps, names, reached = [], set(), start
        try:
            for item in self.watcher.watch(video, subjects, start=start, end=end, progress=progress):
                gaps += (
                    [Unreadable(item.start, item.end, item.cause, item.subject)]
                    if isinstance(item, Gap)
                    else []
                )
                names.add(item.subject)
                reached = max(reached, item.end)
        except vidsample.VideoError as error:
            return Record(video.name, unreadable=[Unreadable(cause=error.cause)])
        record = Record(video.name, unreadable=gaps, duration=reached, subjects=list(names))
        if (start, end) == (0, None):
            self._surveyed[key] = record
        return record

    def features(
        self,
        video: FilePath | Clip,
        subjects: Subjects | None = None,
        *,
        start: float = 0,
        end: float | None = None,
    ) -> dict[str, dict[str, Tensor]]:
        """Each subject's descriptors, (steps, D), at `watcher.fps` steps a second. A gap's rows are NaN.

        A subject that is never seen is left out. It raises `vidsample.VideoError` if the video won't open.
        """
        items = list(self.watcher.watch(as_clip(video), subjects, start=start, end=end))
        samples = {item.subject: item.features for item in items if isinstance(item, Chunk)}

        def rows(item: Chunk | Gap, name: str, like: Tensor) -> Tensor:
            if isinstance(item, Chunk):
                return item.features[name]
            return like.new_full(
                (round((item.end - item.start) * self.watcher.fps), like.shape[1]), torch.nan
            )

        return {
            subject: {
                name: torch.cat([rows(item, name, like) for item in items if item.subject == subject])
                for name, like in sample.items()
            }
            for subject, sample in samples.items()
        }

    def on_each_device(self) -> list["FeatureExtractor"]:
        """This extractor, and if the device was left to `auto`, one like it for each other GPU."""
        settings, own = self.machine.settings, self.machine.device
        count = torch.cuda.device_count() if own.type == "cuda" and settings.device == "auto" else 0
        others = [torch.device("cuda", number) for number in range(count) if number != own.index]
        extractors = [self, *(self._on(replace(self.machine, device=device)) for device in others)]
        return [one for one in extractors if one.watcher]  # made now, or two threads might each make one

    def _on(self, machine: Machine) -> "FeatureExtractor":
        other = object.__new__(type(self))
        vars(other).update(self.__getstate__(), machine=machine)
        return other

    def __getstate__(self) -> dict[str, Any]:
        """The settings, without the networks."""
        kept = {name: getattr(self, name) for name in ("folder", "index", "stream", "checkpoint", "decoding")}
        return kept | {"machine": self.machine.settings, "_with_words": {}, "_surveyed": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """On another machine, `auto` may mean another device."""
        vars(self).update(state, machine=Machine.choose(state["machine"]))


def as_clip(video: FilePath | Clip) -> Clip:
    """The whole video, with the digest by which its features are cached."""
    clip = video if isinstance(video, Clip) else Clip(Path(video), valid_text(os.fspath(video)), "")
    return clip if clip.digest else with_digests([clip])[0]
