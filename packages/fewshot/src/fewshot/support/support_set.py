"""Classifying new clips against one fixed support set, and how far to trust that.

Axes: S support clips, Q queries, N classes.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from fewshot.episodes.sampler import Labels, encode_labels
from fewshot.features import AnyFeatures, Features, apply, count, parts, stack, take
from fewshot.heads.base import Head, inference
from fewshot.heads.ridge import Ridge
from fewshot.names import NameVectors, name_matrix, split_words
from fewshot.support import files
from fewshot.support.arguments import checked_features, joined_labels, plain_labels, shapes_of
from fewshot.support.fit import CHUNK, SupportFit


@dataclass(frozen=True)
class Verdicts:
    """Class probabilities and novelty scores, one row for each query. No query affects another's."""

    probabilities: Tensor  # (Q, N), given that the clip shows one of the classes
    similarity: Tensor  # (Q, S): a cosine with each support clip
    novelty: Tensor  # (Q,): above 1, a clip is like none of the classes


class SupportSet:
    """Labelled examples, fitted once, that classify new clips.

    Args:
        head: Any head. `Ridge` is fitted and checked in closed form.
        features: Of the examples: (S, frames, D) or (S, D), as a tensor or an array, or a dict of those.
        labels: Each example's class, of two or more. `classes` lists them in sorted order.
        groups: Each example's source, such as the recording that it was cut from. By default, its own.
        unlabelled: The features of a pool of unlabelled clips, which helps `Ridge` and allows `suggest`.
        names: A vector for each class's name, by label. All features must then have the descriptor `words`.

    Features of the wrong shape, or with NaN or infinity, raise ValueError. Results are on the CPU.
    """

    def __init__(
        self,
        head: Head,
        features: AnyFeatures,
        labels: Labels,
        groups: Labels | None = None,
        *,
        unlabelled: AnyFeatures | None = None,
        names: NameVectors | None = None,
    ) -> None:
        self._set_up(head, features, labels, groups, unlabelled, names)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def name_trust(self) -> float | None:
        """How well the names fit the examples, from 0 to 1. None without names, or if the head reads them."""
        return float(self._fit.fitted_names.trust) if self._fit.fitted_names else None

    def classify(self, features: AnyFeatures) -> Verdicts:
        """The verdicts on a batch of queries, whose features are shaped like the examples'."""
        with inference(self.head):
            rows = [
                (logits.softmax(dim=1), similarities.cosines, self._fit.novelty(similarities))
                for similarities, logits in map(self._fit.compare, self._chunks(features))
            ]
        return Verdicts(*(torch.cat(column).cpu() for column in zip(*rows, strict=True)))

    def logits(self, features: AnyFeatures) -> Tensor:
        """The queries' scores (Q, N), of which the probabilities are the softmax."""
        with inference(self.head):
            return torch.cat([self._fit.compare(queries)[1] for queries in self._chunks(features)])

    def held_out_logits(self) -> Tensor:
        """(S, N): each example's `logits` when its source is left out; -inf for a class that goes with it."""
        return self._fit.temperature * self._fit.held_out

    def held_out_confusion(self) -> Tensor:
        """(N, N): how many examples of the row's class get the column's, when their source is left out.

        A class with one source can't be checked, and has an empty row.
        """
        logits, truth = self._fit.checkable()
        size = len(self.classes)
        return torch.bincount(truth * size + logits.argmax(dim=1), minlength=size * size).view(size, size)

    def add(
        self,
        features: AnyFeatures,
        labels: Labels,
        groups: Labels | None = None,
        *,
        names: NameVectors | None = None,
    ) -> Self:
        """A new support set with more examples, of these classes or new ones. This one is left as it is.

        If it has names, each new class needs one in `names`.
        """
        if (groups is None) != (self.groups is None):
            raise ValueError("give groups for the new examples if the support set has them, and only then")
        features = checked_features(features, like=self.features)
        if shapes_of(take(features, slice(0))) != shapes_of(take(self.features, slice(0))):
            raise ValueError(f"new examples need frames like the support's, {shapes_of(self.features)}")
        return type(self)(
            self.head,
            stack([self.features, features]),
            joined_labels(self.labels, labels),
            None if self.groups is None or groups is None else joined_labels(self.groups, groups),
            unlabelled=self.unlabelled,
            names={**(self.names or {}), **(names or {})} or None,
        )

    def suggest(self, count: int) -> list[int]:
        """The positions in `unlabelled` of the `count` clips that are best labelled next, best first."""
        if self._fit.pool is None or self.unlabelled is None:
            raise ValueError("suggestions need a support set with unlabelled clips")
        probabilities = self.logits(self.unlabelled).softmax(dim=1)
        with inference(self.head):
            return self._fit.pool.suggest(self._fit.neighbourhoods, probabilities, count)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes support.json and support.safetensors, with the examples' features and the fit."""
        record = {
            "head": type(self.head).__name__,
            "settings": _settings(self.head),
            "temperature": self._fit.temperature,
            "labels": self.labels,
            "groups": self.groups,
        }
        tensors = self._fit.tensors() | {"features": self.features}
        tensors |= {} if self.unlabelled is None else {"unlabelled": self.unlabelled}
        tensors |= {} if self.names is None else {"names": torch.stack([*self.names.values()])}
        files.write(Path(folder), record, tensors)

    @classmethod
    def load(
        cls, folder: str | os.PathLike[str], head: Head | None = None, device: torch.device | str = "cpu"
    ) -> Self:
        """A saved support set on `device`, without refitting. A head other than `Ridge` must be given.

        Raises ValueError if the files are missing or damaged, or were saved with another head.
        """
        record, tensors = files.read(Path(folder))
        self = cls.__new__(cls)
        try:
            kind, saved = record["head"], record["settings"] and Ridge(**record["settings"])
            head = head or saved
            if head is None or (type(head).__name__, _settings(head)) != (kind, _settings(saved)):
                raise ValueError(f"it needs the {kind} head that it was saved with")
            labels, classes = record["labels"], encode_labels(record["labels"])[0]
            if tensors["held_out"].shape != (len(labels), len(classes)):
                raise ValueError("its two files are not of one support set")
            stored = {name: apply(lambda part: part.to(device), group) for name, group in tensors.items()}
            stored["temperature"] = float(record["temperature"])
            names = dict(zip(classes, stored["names"], strict=True)) if "names" in stored else None
            self._set_up(
                head, stored["features"], labels, record["groups"], stored.get("unlabelled"), names, stored
            )
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"{Path(folder, files.RECORD)} can't be loaded: {cause}") from error
        return self

    def _set_up(
        self,
        head: Head,
        features: AnyFeatures,
        labels: Labels,
        groups: Labels | None,
        unlabelled: AnyFeatures | None,
        names: NameVectors | None,
        stored: dict[str, Any] | None = None,
    ) -> None:
        """Checks and keeps the arguments, and fits the head unless its fit is `stored`."""
        self.head, self.features = head, checked_features(features)
        self.unlabelled = None if unlabelled is None else checked_features(unlabelled, like=self.features)
        self.classes, class_of = encode_labels(labels)
        size = count(self.features)
        if len(self.classes) < 2 or len(class_of) != size:
            raise ValueError(
                f"a support set needs two classes or more, and a label for each clip; got {size} "
                f"clips and {len(class_of)} labels of {len(self.classes)} classes"
            )
        if groups is not None and len(groups) != size:
            raise ValueError(f"got {size} clips but {len(groups)} groups; each clip needs one")
        self.labels, self.groups = plain_labels(labels), None if groups is None else plain_labels(groups)
        vectors = None if names is None else name_matrix(names, self.classes, split_words(self.features)[1])
        self.names = None if vectors is None else dict(zip(self.classes, vectors, strict=True))
        source_of = range(size) if groups is None else encode_labels(groups)[1]
        indices = (
            torch.as_tensor(one, device=parts(self.features)[0].device) for one in (class_of, source_of)
        )
        with inference(head):
            self._fit = SupportFit(
                head, self.features, *indices, unlabelled=self.unlabelled, names=vectors, stored=stored
            )

    def _chunks(self, features: AnyFeatures) -> Iterator[Features]:
        queries = checked_features(features, like=self.features)
        return (take(queries, slice(n, n + CHUNK)) for n in range(0, max(count(queries), 1), CHUNK))


def _settings(head: Head | None) -> dict[str, Any] | None:
    return head.settings if isinstance(head, Ridge) else None
