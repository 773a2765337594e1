"""Labelling videos: by their likeness to examples, or with a trained classifier."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

import fewshot
from fewshot.features import parts
from runner.datasets.clips import Clip, Region
from runner.datasets.loading import FilePath, load_unlabelled
from runner.datasets.workers import Unreadable
from runner.errors import UserError
from runner.files import refuse_overwriting
from runner.machine import Machine
from runner.models.catalog import open_model
from runner.models.embedding import Embedder
from runner.models.names import DEFAULT, RECOGNIZER, find_model
from runner.params import Data, Decoding, FewShotModel
from runner.prediction import saved
from runner.prediction.records import Neighbour, Prediction, Report, Trust, unknown_label
from runner.prediction.settings import region_of, windows_of
from runner.prediction.support import Place, Support
from runner.prediction.teaching import Teacher
from runner.progress import say

Video = FilePath | BinaryIO | np.ndarray

_NEAREST = 3


class Recognizer:
    """Labels videos with `predict`, and is what `runner.timeline` finds events with.

    Args:
        support: the examples: class folders, a CSV of clips or of time ranges, or an export of BORIS, ELAN or
            Label Studio; or a list of these. A saved recogniser and a classifier need none.
        model: a built-in or published model's name, or the folder of a checkpoint or a saved recogniser.
        head: replaces the model's own with one that needs no training.
        unknown: whether a video like none of the classes is labelled "unknown", and not with the closest.
        unlabelled: videos or folders of the same actions, without labels, to learn from too.
        region: (left, top, right, bottom) as fractions of the picture: the part to look at, in the videos to
            label and in marked recordings.
        support_region: the part to look at in all examples, trimmed clips too.

    Raises:
        UserError: for bad input, with a message that names it.
    """

    def __init__(
        self,
        support: Place | Sequence[Place] | Support | None = None,
        model: FilePath = DEFAULT,
        *,
        head: str | None = None,
        unknown: bool = True,
        unlabelled: FilePath | Iterable[FilePath] | None = None,
        region: Region | None = None,
        support_region: Region | None = None,
        machine: Machine | None = None,
        decoding: Decoding | None = None,
    ) -> None:
        self.region, support_region = region_of(region), region_of(support_region)
        places = [support] if isinstance(support, str | os.PathLike | Data) else support
        given = places if isinstance(places, Support) else Support.load(places) if places else None
        folder = find_model(os.fspath(model))
        folder = folder if folder and (folder / RECOGNIZER).exists() else None
        if not given and (unlabelled or support_region or (folder and head)):
            raise UserError(
                "unlabelled clips, a head and a support region are for learning; give the support too"
            )
        self.checkpoint = open_model(folder or os.fspath(model), head)
        self.embedder = Embedder(self.checkpoint, machine or Machine.choose(), decoding)
        self.name, self.classes = self.checkpoint.record.name, self.checkpoint.record.classes
        self.taught: Teacher | saved.Saved | None = None
        if given:
            if folder:
                say(f"Only the backbone of {model} is used; the examples are those of the support.")
            given = given.cropped(support_region or self.region, ranges_only=not support_region)
            pool = self.find_videos(unlabelled) if unlabelled else []
            self.taught = Teacher(given, self.embedder, self.checkpoint.head, pool)
            if not given.has_ranges:  # ranges may be meant for a timeline, which doesn't embed them as clips
                _ = self.taught.examples
        elif folder:
            self.taught = saved.Saved.load(folder, self.checkpoint.head)
            self.name, self.region = folder.resolve().name, self.region or self.taught.index.region
        elif isinstance(self.checkpoint.record.model, FewShotModel):
            raise UserError(
                f"{self.name} labels by example: give --support DIR, with a folder for each class"
            )
        self.classes = self.taught.classes if self.taught else self.classes
        self.unknown_label = unknown_label(self.classes) if unknown else None

    @property
    def has_ranges(self) -> bool:
        """Whether it was just given marked recordings, and not only trimmed clips."""
        return isinstance(self.taught, Teacher) and self.taught.support.has_ranges

    def predict(self, videos: Video | Iterable[Video]) -> list[Prediction]:
        """A row for each video, in order. One that can't be read gets a row with an `error`.

        A video is a path, a binary file object, or uint8 RGB frames (T, H, W, 3) at 30 a second. A folder
        stands for the videos below it.
        """
        is_frames = isinstance(videos, np.ndarray) and videos.ndim != 5
        several = [videos] if is_frames else _several(videos)
        rows: list[Prediction] = []
        run: Any
        for is_path, grouped in groupby(several, lambda video: isinstance(video, str | os.PathLike)):
            run = list(grouped)
            rows += self.label_clips(self.find_videos(run)) if is_path else map(self._label_source, run)
        return rows

    def find_videos(self, places: FilePath | Iterable[FilePath]) -> list[Clip]:
        """These files and the videos below these folders, as clips of the region. What is skipped is said."""
        places = list(_several(places))
        if not all(isinstance(place, str | os.PathLike) for place in places):
            raise UserError(
                "give the paths of videos or folders; only `predict` takes frames and file objects"
            )
        found = load_unlabelled(places)
        for note in found.notes:
            say(note)
        return [replace(clip, region=self.region) for clip in found.clips]

    def label_clips(self, clips: Sequence[Clip]) -> Iterator[Prediction]:
        """A row for each clip, which may be a stretch of a file."""
        for clip, features in zip(clips, self.embedder.stream(clips), strict=True):
            if isinstance(features, Unreadable):
                yield Prediction(clip.name, self.name, error=features.cause)
            else:
                yield self._prediction(clip.name, features)

    def trust(self) -> Trust:
        """How the support's own clips are labelled, when each one's source is left out."""
        return self._taught("check").examples.trust()

    def suggest(self, count: int = 5) -> list[str]:
        """The unlabelled videos that would help most if they were labelled, the best first."""
        teacher = self._taught("suggest from")
        if not isinstance(teacher, Teacher) or not teacher.pool.clips:
            raise UserError("there are no unlabelled clips to suggest")
        chosen = teacher.examples.support_set.suggest(min(count, len(teacher.pool.clips)))
        return [teacher.pool.clips[index].name for index in chosen]

    def save(self, folder: FilePath, window: float | None = None) -> Report:
        """Writes all that was learned, for `Recognizer(model=folder)`, and reports how well it does.

        `window` is the seconds that its timelines judge at once; by default they suit the examples.
        """
        taught = self._taught("save")
        refuse_overwriting(
            folder, {c.path for c in taught.support.clips} if isinstance(taught, Teacher) else ()
        )
        return saved.save(taught, self.checkpoint, Path(folder), self.region, windows_of(window))

    def _taught(self, purpose: str) -> Teacher | saved.Saved:
        if not self.taught:
            raise UserError(f"{self.name} is a classifier, so it has no support set to {purpose}")
        return self.taught

    def _label_source(self, source: BinaryIO | np.ndarray) -> Prediction:
        name = "frames" if isinstance(source, np.ndarray) else str(getattr(source, "name", "file object"))
        try:
            features = self.embedder.of_source(source, region=self.region)
        except UserError as error:
            return Prediction(name, self.name, error=str(error))
        except (TypeError, ValueError) as error:
            raise UserError(str(error)) from error
        return self._prediction(name, features)

    def _prediction(self, video: str, features: fewshot.Features) -> Prediction:
        nearest, novelty = [], None
        if self.taught:
            examples = self.taught.examples
            verdict = examples.support_set.classify(features)
            probabilities, novelty = verdict.probabilities[0].tolist(), float(verdict.novelty[0])
            similarity, order = verdict.similarity[0].sort(descending=True, stable=True)
            nearest = [
                Neighbour(examples.names[index], examples.support_set.labels[index], cosine)
                for index, cosine in zip(order[:_NEAREST].tolist(), similarity.tolist(), strict=False)
            ]
        else:  # a classifier's features are its logits
            probabilities = parts(features)[0][0].softmax(dim=0).tolist()
        by_class = dict(zip(self.classes, probabilities, strict=True))
        closest = max(by_class, key=by_class.__getitem__)
        label = self.unknown_label if self.unknown_label and (novelty or 0) > 1 else closest
        return Prediction(
            video, self.name, label, by_class[closest], closest, by_class, nearest, novelty=novelty
        )


def _several(videos: Any) -> Iterable[Any]:
    """`videos`, or a list of it if it is one path or one file object."""
    return [videos] if isinstance(videos, str | os.PathLike) or hasattr(videos, "read") else videos
