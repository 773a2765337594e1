"""Learning to label whole clips from a training set."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import fewshot
from fewshot.features import stack, take
from runner.datasets.clips import Clip
from runner.datasets.sources import source_units
from runner.datasets.workers import Unreadable
from runner.errors import UserError, listing
from runner.models.embedding import Embedded, Embedder
from runner.models.words import Names
from runner.models.words_texts import Descriptions, readable
from runner.notes import Note
from runner.prediction.examples import Examples, cut_examples
from runner.prediction.index import ExampleIndex
from runner.prediction.pooling import pooled
from runner.prediction.records import BACKGROUND, reserved_label
from runner.prediction.support import NOTHING
from runner.prediction.training_set import TrainingSet
from runner.progress import say

_MOST_RANGES = 2000  # that are embedded as clips; the fit takes the cube of their number
_POOLED_A_CLASS = 50


class _Example(NamedTuple):
    name: str
    video: str  # its file's digest
    label: str
    source: str
    features: fewshot.Features  # a batch of one


class ClipLearner:
    """Fits the `Examples` of a training set.

    Args:
        unlabelled: clips that help the head.
        names: whether the classes' names count too; or the descriptions to read in their place.
        wanted: whether the user has shown that clips are to be labelled, as by choosing a head.
    """

    def __init__(
        self,
        training: TrainingSet,
        unlabelled: Sequence[Clip] = (),
        names: bool | Descriptions = False,
        *,
        wanted: bool = False,
    ) -> None:
        self._training, self._unlabelled, self._wanted = training, unlabelled, wanted
        self._earlier = earlier = training.earlier.examples if training.earlier else None
        if earlier and ((unlabelled and earlier.index.pooled) or (names and not earlier.index.words)):
            raise UserError("unlabelled clips or names can't be added later; teach afresh from all the files")
        if earlier and earlier.index.words and isinstance(names, bool):
            names = earlier.index.descriptions or True
        self._names = None
        if names:
            machine, decoding = training.extractor.machine, training.extractor.decoding
            self._names = Names(
                training.classes, None if names is True else names, machine=machine, decoding=decoding
            )
            say(*self._names.notes)
        self._fitted: dict[bool, Examples] = {}  # by whether they are pooled

    @property
    def is_in_use(self) -> bool:
        """Whether clips have been labelled by the clip backbone, or are evidently going to be."""
        return bool(self._wanted or self._unlabelled or self._names or False in self._fitted)

    @property
    def has_contrast(self) -> bool:
        """Whether there is a second class, or a stretch of background, to tell a clip's class from."""
        training = self._training
        if self._earlier or len({*training.classes, *(clip.label for clip in training.clips)}) > 1:
            return True
        return any(clip.label == NOTHING for clip in self._ranges(1))

    def examples(self, *, pool: bool = False) -> Examples:
        """With `pool`, their features are means over their streams. Any that are added to earlier examples
        are described as those were."""
        pool = self._earlier.index.pooled if self._earlier else pool
        if pool not in self._fitted:
            self._fitted[pool] = self._fit(pool)
        return self._fitted[pool]

    @cached_property
    def unlabelled(self) -> Embedded:
        """The unlabelled clips and their features."""
        return self._embed(self._unlabelled, "unlabelled clips")

    def _fit(self, pool: bool) -> Examples:
        training, earlier, names = self._training, self._earlier, self._names
        described = list(self._pooled() if pool else self._embedded())
        source = source_units([clip for clip, _ in described])
        rows = [*self._kept(), *(_Example(c.name, c.digest, c.label, source(c), one) for c, one in described)]
        labels = {row.label for row in rows}
        if lost := set(training.classes) - labels:
            raise UserError(f"no example of the class {min(lost)} can be read")
        if len(labels) < 2:
            raise UserError(
                f"the support has one class, {training.classes[0]}; it takes two or more to choose between. "
                "To find that action in long videos, use --timeline"
            )
        index = ExampleIndex(
            names=[row.name for row in rows],
            videos=[row.video for row in rows],
            knows_sources=any([earlier and earlier.index.knows_sources, *(c.source for c, _ in described)]),
            pooled=pool,
            zoom=training.zoom if pool else 1,
            background=reserved_label(BACKGROUND, training.classes) if NOTHING in labels else None,
            words=names.model if names else None,
            descriptions={k: text for k, text in names.texts.items() if text != readable(k)} if names else {},
        )
        unlabelled = earlier.support_set.unlabelled if earlier else None
        try:
            fitted = fewshot.SupportSet(
                fewshot.Ridge() if pool else training.extractor.checkpoint.head,
                stack([row.features for row in rows]),
                [row.label or index.background or "" for row in rows],
                [row.source for row in rows],
                unlabelled=self.unlabelled.features if self._unlabelled else unlabelled,
                names=names.features if names else None,
            )
        except ValueError as error:
            raise UserError(f"the support can't be used: {error}") from error
        return Examples(fitted, index)

    def _kept(self) -> Iterator[_Example]:
        """The earlier recogniser's examples, but for those of videos that are given again."""
        if not self._earlier:
            return
        fitted, index = self._earlier.support_set, self._earlier.index
        for n, (name, video, label) in enumerate(zip(index.names, index.videos, fitted.labels, strict=True)):
            if video not in self._training.fresh:
                source, features = (
                    fitted.groups[n] if fitted.groups else video,
                    take(fitted.features, slice(n, n + 1)),
                )
                yield _Example(name, video, NOTHING if label == index.background else label, source, features)

    def _ranges(self, most: int) -> list[Clip]:
        """Background has no name that a model could read, so with names it is left to `unknown`."""
        training = self._training
        if not training.recording_takes:
            return []
        cuts = cut_examples(training.recording_takes, training.selection, training.usual_length, most)
        return [clip for _, clip in cuts if clip.label or not self._names]

    def _embedded(self) -> Iterator[tuple[Clip, fewshot.Features]]:
        training = self._training
        trimmed = self._embed(
            [clip for clip in training.clips if clip.label or not self._names], "support clips"
        )
        yield from ((clip, take(trimmed.features, slice(n, n + 1))) for n, clip in enumerate(trimmed.clips))
        ranges, causes = self._ranges(most := _MOST_RANGES // len(training.classes)), {}
        if many := [label for label in training.classes if ranges and training.counts[label] > most]:
            say(
                Note(
                    "many-ranges", f"Of {', '.join(many)}, an even spread of {most} ranges each labels clips."
                )
            )
        for clip, features in zip(ranges, self._embedder.stream(ranges), strict=True):
            if not isinstance(features, Unreadable):
                yield clip, features
            elif clip.label:
                causes[clip.name] = features.cause
        if causes:
            say(Note("unreadable", f"Unreadable ranges left out: {len(causes)}{listing(causes)}"))

    def _pooled(self) -> Iterator[tuple[Clip, fewshot.Features]]:
        training = self._training
        takes = training.watched(streams=True)
        for one, clip in cut_examples(takes, training.selection, training.usual_length, _POOLED_A_CLASS):
            steps = training.extractor.features(one.video, one.subjects, start=clip.start or 0, end=clip.end)
            if features := pooled(steps.get(one.stream, {})):
                yield replace(clip, name=one.video.name) if one.trimmed else clip, features

    @cached_property
    def _embedder(self) -> Embedder:
        embedder = self._training.extractor.embedder
        return self._names.extend(embedder) if self._names else embedder

    def _embed(self, clips: Sequence[Clip], what: str) -> Embedded:
        embedded = self._embedder.embed(clips)
        if causes := embedded.unreadable:
            say(Note("unreadable", f"Unreadable {what} left out: {len(causes)}{listing(causes)}"))
        return embedded
