"""Learning to label whole clips from a support, and describing the clips that are to be labelled."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import torch

import fewshot
from fewshot.features import stack, take
from runner.datasets.clips import Clip
from runner.datasets.sources import source_units
from runner.datasets.workers import Unreadable
from runner.errors import UserError, listing
from runner.models.embedding import Embedded, Embedder
from runner.notes import Note
from runner.prediction.examples import Examples, cut_examples
from runner.prediction.index import ExampleIndex
from runner.prediction.learner import Learner
from runner.prediction.pooling import pooled
from runner.prediction.records import BACKGROUND, reserved_label
from runner.prediction.support import NOTHING
from runner.progress import say

if TYPE_CHECKING:
    from runner.models.words import Names

_MOST_RANGES = 2000  # that are embedded as clips; the fit takes the cube of their number
_POOLED_A_CLASS = 50


class ClipLearner:
    """Fits the `Examples` of a `Learner`'s support.

    Args:
        unlabelled: clips that help the head.
        names: the classes' names, if they are to count too.
    """

    def __init__(
        self, learner: Learner, unlabelled: Sequence[Clip] = (), names: "Names | None" = None
    ) -> None:
        self._learner, self._unlabelled, self._names = learner, unlabelled, names
        self.earlier = learner.earlier.examples if learner.earlier else None
        self.fitted: dict[bool, Examples] = {}  # by whether they are pooled

    def examples(self, *, pool: bool = False) -> Examples:
        """With `pool`, the examples' features are means over their streams. Added to earlier examples, they
        are of the same kind as those."""
        pool = self.earlier.index.pooled if self.earlier else pool
        if pool not in self.fitted:
            self.fitted[pool] = self._fit(pool)
        return self.fitted[pool]

    @property
    def has_contrast(self) -> bool:
        """Whether there is a second class, or a stretch of background, to tell a clip's class from."""
        learner = self._learner
        if len(learner.classes) > 1 or self.earlier or NOTHING in {clip.label for clip in learner.clips}:
            return True
        takes = [one for own in learner.takes_by_recording for one in own]
        return any(
            clip.label == NOTHING
            for _, clip in cut_examples(takes, learner.selection, learner.usual_length, 1)
        )

    @cached_property
    def embedder(self) -> Embedder:
        embedder = self._learner.extractor.embedder
        return self._names.extend(embedder) if self._names else embedder

    @cached_property
    def unlabelled(self) -> Embedded:
        """The unlabelled clips and their features."""
        return self._embed(self._unlabelled, "unlabelled clips")

    def _fit(self, pool: bool) -> Examples:
        learner, background = self._learner, reserved_label(BACKGROUND, self._learner.classes)
        if pool and (self._unlabelled or self._names):
            raise UserError(
                "this recogniser can't take unlabelled clips or names; teach afresh from all the files"
            )
        described = list(self._pooled() if pool else self._embedded())
        clips, features = [clip for clip, _ in described], [one for _, one in described]
        source = source_units(clips)
        rows = [(clip.name, clip.digest, clip.label, source(clip)) for clip in clips]
        unlabelled = self.unlabelled.features if self._unlabelled else None
        if self.earlier:
            before, index = self.earlier.support_set, self.earlier.index
            labels = [NOTHING if label == index.background else label for label in before.labels]
            kept = [number for number, video in enumerate(index.videos) if video not in learner.fresh]
            rows = [
                (index.names[n], index.videos[n], labels[n], (before.groups or labels)[n]) for n in kept
            ] + rows
            features = [take(before.features, torch.tensor(kept, dtype=torch.long)), *features]
            unlabelled = before.unlabelled if unlabelled is None else unlabelled
        names, videos, labels, sources = (
            (list(column) for column in zip(*rows, strict=True)) if rows else [[]] * 4
        )
        if lost := set(learner.classes).difference(labels):
            raise UserError(f"no example of the class {min(lost)} can be read")
        if len(set(labels)) < 2:
            raise UserError(
                f"the support has one class, {labels[0]}; it takes two or more to choose between. "
                "To find that action in long videos, use --timeline"
            )
        index = ExampleIndex(
            names=names,
            videos=videos,
            knows_sources=any(clip.source for clip in clips)
            or bool(self.earlier and self.earlier.index.knows_sources),
            pooled=pool,
            background=background if NOTHING in labels else None,
            words=self._names.model if self._names else None,
            descriptions=self._names.texts if self._names else {},
        )
        head = fewshot.Ridge() if pool else learner.extractor.checkpoint.head
        labels = [label or background for label in labels]
        try:
            fitted = fewshot.SupportSet(head, stack(features), labels, sources, unlabelled=unlabelled)
        except ValueError as error:
            raise UserError(f"the support can't be used: {error}") from error
        return Examples(fitted, index)

    def _embedded(self) -> Iterator[tuple[Clip, fewshot.Features]]:
        learner = self._learner
        wanted = [clip for clip in learner.clips if clip.label or not self._names]  # background has no name
        trimmed = self._embed(wanted, "support clips")
        yield from ((clip, take(trimmed.features, slice(n, n + 1))) for n, clip in enumerate(trimmed.clips))
        if not learner.recordings:
            return
        takes = [one for own in learner.takes_by_recording for one in own]
        cuts = cut_examples(
            takes, learner.selection, learner.usual_length, _MOST_RANGES // len(learner.classes)
        )
        clips = [clip for _, clip in cuts if clip.label or not self._names]
        causes = {}
        for clip, features in zip(clips, self.embedder.stream(clips), strict=True):
            if not isinstance(features, Unreadable):
                yield clip, features
            elif clip.label:
                causes[clip.name] = features.cause
        if causes:
            say(Note("unreadable", f"Unreadable ranges left out: {len(causes)}{listing(causes)}"))

    def _pooled(self) -> Iterator[tuple[Clip, fewshot.Features]]:
        learner = self._learner
        for one, clip in cut_examples(
            learner.takes(streams=True), learner.selection, learner.usual_length, _POOLED_A_CLASS
        ):
            steps = learner.extractor.features(one.video, one.subjects, start=clip.start or 0, end=clip.end)
            if features := pooled(steps.get(one.stream, {})):
                yield replace(clip, name=one.video.name) if one.trimmed else clip, features

    def _embed(self, clips: Sequence[Clip], what: str) -> Embedded:
        embedded = self.embedder.embed(clips)
        if causes := embedded.unreadable:
            say(Note("unreadable", f"Unreadable {what} left out: {len(causes)}{listing(causes)}"))
        return embedded
