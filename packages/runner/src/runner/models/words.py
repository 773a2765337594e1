"""Classes' names and other texts, and the clips' features to compare them with, through SigLIP 2."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.nn import functional as F

import fewshot
import motionexcite
import vidsample
from fewshot import Features
from motionexcite.backbones.presets import SIGLIP2
from motionexcite.backbones.siglip import SiglipText
from motionexcite.backbones.siglip_tokens import SiglipTokenizer
from runner.datasets.clips import Clip
from runner.datasets.workers import Unreadable
from runner.errors import UserError
from runner.files import Cache, digest
from runner.machine import Machine
from runner.models.catalog import open_built_in
from runner.models.embedding import Embedder
from runner.models.version import FEATURES_VERSION
from runner.models.words_texts import Descriptions, class_texts, split_classes
from runner.params import Decoding
from runner.progress import reporting, track

__all__ = ["Names", "WordModel", "extend", "split_classes"]

T = TypeVar("T")

# The arguments of `motionexcite.load_backbone`. Four frames cost a sixth of `default`, and more add little.
BACKBONE: dict[str, Any] = {"name": "siglip", "weights": SIGLIP2, "frames": 4, "size": 224}


class WordModel:
    """SigLIP 2, which is fetched now, and loaded only when a text or a clip isn't cached.

    `weights` replaces the pinned repository, such as with the one that a saved recogniser names.

    Attributes:
        weights: the repository at one commit.
        embedder: gives clips the descriptor `words`, (clips, frames, D).

    Raises:
        UserError: if the model can't be fetched.
    """

    def __init__(
        self, machine: Machine | None = None, decoding: Decoding | None = None, weights: str | None = None
    ) -> None:
        try:
            self.weights = motionexcite.pin_weights(weights or BACKBONE["weights"])
            for file in ("config.json", "tokenizer.json", "model.safetensors"):
                motionexcite.find_weights(self.weights, file)
        except motionexcite.WeightsError as error:
            raise UserError(f"Names and searches need the model SigLIP 2, but {error}") from error
        parts = [BACKBONE | {"weights": self.weights}]
        network = {"backbone": "join", "head": "ridge", "backbone_options": {"parts": parts}}
        checkpoint = open_built_in("siglip2", {"network": network})
        self.embedder = Embedder(checkpoint, machine or Machine.choose(), decoding)
        self._identity = [self.weights, checkpoint.weights_key(), self.embedder.machine.device.type]

    def cache(self, kind: str, *settings: Any) -> Cache:
        """A cache for what this model computes on this machine."""
        return Cache(kind, FEATURES_VERSION, self._identity, self.embedder.precision, *settings)

    def vectors(self, texts: Mapping[str, str]) -> Tensor:
        """A unit vector for each of the `texts`' keys, (texts, D). The values name them in messages."""
        cache = self.cache("texts")
        cached = {text: cache.read_arrays(digest(text)) for text in texts}
        vectors = {text: torch.from_numpy(entry["vector"]) for text, entry in cached.items() if entry}
        if new := [text for text in texts if text not in vectors]:
            tokens = [self._tokens(text, texts[text]) for text in new]
            for text, vector in zip(new, self._text_model(tokens), strict=True):
                vectors[text] = vector
                cache.write_arrays(digest(text), {"vector": vector.numpy()})
        return torch.stack([vectors[text] for text in texts])

    def _tokens(self, text: str, what: str) -> list[int]:
        try:
            return self._tokenizer(text)
        except motionexcite.WeightsError as error:
            raise UserError(str(error)) from error
        except ValueError as error:
            raise UserError(f"{what} is too long: {error}. Shorten it to about 40 words") from error

    @cached_property
    def _tokenizer(self) -> SiglipTokenizer:
        return SiglipTokenizer(self.weights)

    @cached_property
    def _text_model(self) -> SiglipText:
        try:
            return SiglipText(self.weights, self.embedder.machine.device, self.embedder.precision)
        except motionexcite.WeightsError as error:
            raise UserError(str(error)) from error


class Names:
    """The vectors of some classes' names. Making one reads no video, so do it first.

    Args:
        classes: the labels.
        descriptions: sentences to use in place of the names: `{label: text}`, or a CSV or a workbook with the
            columns label and description.

    Attributes:
        texts: each label's name as words, or its description.
        features: each label's unit vector, as `fewshot.Evaluator` and `fewshot.SupportSet` take them.
        model: the repository of the model that read them, at one commit.
        embedder: gives clips the descriptor `words` alone, which is all that `probabilities` needs.
        mark: a sentence to put beside every result that used the names.
        notes: what the descriptions lack or leave unused.

    Raises:
        UserError: for an empty or over-long text, or if the model can't be fetched.
    """

    def __init__(
        self,
        classes: Iterable[str],
        descriptions: Descriptions | None = None,
        *,
        machine: Machine | None = None,
        decoding: Decoding | None = None,
    ) -> None:
        self.classes = list(dict.fromkeys(classes))
        self.texts, sentences, self.notes = class_texts(self.classes, descriptions)
        words = WordModel(machine, decoding)
        self.model, self.embedder = words.weights, words.embedder
        called = {one: f"the text for {label[:60]}" for label, own in sentences.items() for one in own}
        vectors = dict(zip(called, words.vectors(called), strict=True))
        self.features: dict[str, Tensor] = {
            label: F.normalize(torch.stack([vectors[one] for one in own]).mean(dim=0), dim=0)
            for label, own in sentences.items()
        }
        self.mark = (
            f"Uses the classes' {'names' if descriptions is None else 'descriptions'}, through SigLIP 2, "
            "so it can't be compared with results from examples alone."
        )

    def extend(self, embedder: Embedder) -> Embedder:
        """`embedder`, with the descriptor `words` beside its own features."""
        return _WithWords(embedder, self.embedder)

    def probabilities(self, features: Features) -> Tensor:
        """The clips' probabilities (clips, classes) from the names alone, in the order of `classes`."""
        return fewshot.name_probabilities(features, self.features)


def extend(embedder: Embedder, model: str | None = None) -> Embedder:
    """`embedder`, with the descriptor `words` of `model`, which is a `Names.model`."""
    return _WithWords(embedder, WordModel(embedder.machine, embedder.decoding, model).embedder)


class _WithWords(Embedder):
    """Two embedders as one. Each keeps its own cache, so adding names never repeats the first one's work."""

    def __init__(self, visual: Embedder, words: Embedder) -> None:
        vars(self).update(vars(visual))
        self._visual, self._words = visual, words

    def stream(self, clips: Iterable[Clip]) -> Iterator[Features | Unreadable]:
        clips = list(clips)
        pairs = zip(self._visual.stream(clips), self._words.stream(clips), strict=True)
        for visual, words in track(_without_progress(pairs), "Embedding", len(clips)):
            failed = [one for one in (visual, words) if isinstance(one, Unreadable)]
            yield failed[0] if failed else _joined(visual, words)

    def of_source(self, source: vidsample.Source, **options: Any) -> Features:
        return _joined(*(one.of_source(source, **options) for one in (self._visual, self._words)))


def _without_progress(items: Iterator[T]) -> Iterator[T]:
    """`items`, which report no progress of their own while they are computed."""
    while True:
        with reporting(lambda *_: None):
            item = next(items, None)
        if item is None:
            return
        yield item


def _joined(visual: Any, words: Any) -> Features:
    return (visual if isinstance(visual, dict) else {"frames": visual}) | words
