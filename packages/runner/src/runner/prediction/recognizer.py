"""Labelling videos: by their likeness to a folder of examples, or with a trained classifier."""

import os
from collections.abc import Iterable

import torch
from torch import Tensor

import fewshot
from fewshot.features import parts
from runner.datasets.clips import classes_of
from runner.datasets.loading import load_dataset, load_videos
from runner.datasets.splits import source_units
from runner.datasets.workers import Unreadable
from runner.errors import UserError
from runner.machine import Machine
from runner.models.catalog import DEFAULT, open_model
from runner.models.embedding import Embedded, Embedder
from runner.params import Data, Decoding, FewShotModel
from runner.prediction.records import UNKNOWN, Neighbour, Prediction, Trust
from runner.progress import say

FilePath = str | os.PathLike[str]


class Recognizer:
    """`support` holds a folder of clips for each class, or is a CSV of them. A classifier takes none.

    With `unknown` off, every video gets the closest class.
    """

    def __init__(
        self,
        support: FilePath | None = None,
        model: FilePath = DEFAULT,
        *,
        head: str | None = None,
        unknown: bool = True,
        machine: Machine | None = None,
        decoding: Decoding | None = None,
    ) -> None:
        dataset = None if support is None else load_dataset(Data(videos=os.fspath(support)))
        if dataset and len(classes := classes_of(dataset.clips)) < 2:
            raise UserError(f"{support} has one class, {classes[0]}; it takes two or more to choose between")
        self.checkpoint, self._unknown = open_model(os.fspath(model), head), unknown
        self.name, self.classes = self.checkpoint.record.name, self.checkpoint.record.classes
        self.embedder = Embedder(self.checkpoint, machine or Machine.choose(), decoding)
        self.support: Embedded | None = None
        self._examples: fewshot.SupportSet | None = None
        if dataset:
            chooser = self.checkpoint.few_shot().head
            self.support = self.embedder.embed(dataset.clips)
            self._examples = _support_set(chooser, self.support, classes)
            self.classes = self._examples.classes
        elif isinstance(self.checkpoint.record.model, FewShotModel):
            raise UserError(
                f"{self.name} labels by example: give --support DIR, with a folder for each class"
            )

    def predict(self, videos: FilePath | Iterable[FilePath]) -> list[Prediction]:
        """A row for each video, and for each one below a folder."""
        clips = load_videos([videos] if isinstance(videos, str | os.PathLike) else videos)
        return [
            Prediction(clip.name, self.name, error=one.cause)
            if isinstance(one, Unreadable)
            else self._prediction(clip.name, self.judge(one))
            for clip, one in zip(clips, self.embedder.each(clips), strict=True)
        ]

    def trust(self) -> Trust:
        if not (self._examples and self.support):
            raise UserError(f"{self.name} has no support set to check")
        counts = self._examples.held_out_confusion()
        clips, wrong = int(counts.sum()), counts.clone().fill_diagonal_(0).nonzero().tolist()
        confusions = [
            (self.classes[row], self.classes[column], int(counts[row, column])) for row, column in wrong
        ]
        return Trust(
            accuracy=100 * int(counts.trace()) / clips if clips else None,
            clips=clips,
            confusions=sorted(confusions, key=lambda confusion: -confusion[2]),
            unchecked=[label for label, row in zip(self.classes, counts, strict=True) if not row.any()],
            knows_sources=any(clip.source for clip in self.support.clips),
        )

    def judge(self, features: fewshot.Features) -> fewshot.Verdicts:
        """A classifier's features are its logits, and nothing is strange to it."""
        if self._examples:
            return self._examples.classify(features)
        (logits,) = parts(features)
        return fewshot.Verdicts(logits.softmax(dim=1), logits[:, :0], torch.zeros(len(logits)))

    def label(self, probabilities: Tensor, strangeness: Tensor) -> str:
        return UNKNOWN if self._unknown and strangeness > 1 else self.classes[int(probabilities.argmax())]

    def _prediction(self, video: str, verdict: fewshot.Verdicts) -> Prediction:
        (probabilities,), (similarity,) = verdict.probabilities, verdict.similarity
        examples = self.support.clips if self.support else []
        nearest = similarity.argsort(descending=True, stable=True)[:3].tolist()
        return Prediction(
            video=video,
            model=self.name,
            label=self.label(probabilities, verdict.strangeness[0]),
            probability=float(probabilities.max()),
            closest=self.classes[int(probabilities.argmax())],
            probabilities=dict(zip(self.classes, probabilities.tolist(), strict=True)),
            nearest=[Neighbour(examples[n].name, examples[n].label, float(similarity[n])) for n in nearest],
        )


def _support_set(head: fewshot.Head, support: Embedded, classes: list[str]) -> fewshot.SupportSet:
    clips = support.clips
    if lost := set(classes) - {clip.label for clip in clips}:
        raise UserError(f"no clip of the class {min(lost)} can be read")
    if support.unreadable:
        say(f"Unreadable support clips left out: {len(support.unreadable)}")
    sources = list(map(source_units(clips), clips))
    return fewshot.SupportSet(head, support.features, [clip.label for clip in clips], sources)
