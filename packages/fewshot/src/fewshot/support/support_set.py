"""Classifying new clips against one fixed support set, and how far to trust that.

Axes: S support clips, Q queries, N classes.
"""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn import functional as F

from fewshot.episodes.leaks import check_head
from fewshot.episodes.sampler import Labels, encode_labels
from fewshot.features import AnyFeatures, Features, apply, count, map_clips, named, parts, stack, take
from fewshot.heads.base import Head, inference
from fewshot.heads.ridge import Ridge, Scaling
from fewshot.support import files
from fewshot.support.arguments import checked_features, joined_labels, plain_labels, shapes_of
from fewshot.support.held_out import compare_in_chunks, held_out_by_folds, solve_and_hold_out
from fewshot.support.novelty import Novelty
from fewshot.support.similarities import Similarities, SupportIndex
from fewshot.support.unlabelled import WithUnlabelled

_SCENE = "scene"  # the descriptor that best shows which clips were cut from one recording
_CHUNK = 512  # clips at a time, which bounds the memory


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
    ) -> None:
        self._store_arguments(head, features, labels, groups, unlabelled)
        if type(head) is not Ridge:
            check_head(head, self.features)
        with inference(head):
            self._build_index(self._ridge.space(self._described, self._labels))
            self._fit()

    def __len__(self) -> int:
        return len(self.labels)

    def classify(self, features: AnyFeatures) -> Verdicts:
        """The verdicts on a batch of queries, whose features are shaped like the examples'."""
        rows = []
        with inference(self.head):
            for queries in self._chunks(features):
                similarities, logits = self._compare(queries)
                novelty = self._novelty(similarities.distances, similarities.matches, self._labels)
                rows.append((logits.softmax(dim=1), similarities.cosines, novelty))
        return Verdicts(*(torch.cat(column).cpu() for column in zip(*rows, strict=True)))

    def logits(self, features: AnyFeatures) -> Tensor:
        """The queries' scores (Q, N), of which the probabilities are the softmax."""
        with inference(self.head):
            return torch.cat([self._compare(queries)[1] for queries in self._chunks(features)])

    def held_out_logits(self) -> Tensor:
        """(S, N): each example's `logits` when its source is left out; -inf for a class that goes with it."""
        return self._temperature * self._held_out

    def held_out_confusion(self) -> Tensor:
        """(N, N): how many examples of the row's class get the column's, when their source is left out.

        A class with one source can't be checked, and has an empty row.
        """
        logits, truth = self._held_out_examples()
        size = len(self.classes)
        return torch.bincount(truth * size + logits.argmax(dim=1), minlength=size * size).view(size, size)

    def add(self, features: AnyFeatures, labels: Labels, groups: Labels | None = None) -> Self:
        """A new support set with more examples, of these classes or new ones. This one is left as it is."""
        if (groups is None) != (self.groups is None):
            raise ValueError("give groups for the new examples if the support set has them, and only then")
        features = checked_features(features, like=self.features)
        if shapes_of(take(features, slice(0))) != shapes_of(take(self.features, slice(0))):
            raise ValueError(f"new examples need frames like the support's, {shapes_of(self.features)}")
        features = stack([self.features, features])
        joined = None if self.groups is None or groups is None else joined_labels(self.groups, groups)
        return type(self)(
            self.head, features, joined_labels(self.labels, labels), joined, unlabelled=self.unlabelled
        )

    def suggest(self, count: int) -> list[int]:
        """The positions in `unlabelled` of the `count` clips that are best labelled next, best first."""
        if self._pool is None or self.unlabelled is None:
            raise ValueError("suggestions need a support set with unlabelled clips")
        with inference(self.head):
            return self._pool.suggest(
                self._neighbourhoods, self.logits(self.unlabelled).softmax(dim=1), count
            )

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes support.json and support.safetensors, with the examples' features and the fit."""
        record = {
            "head": type(self.head).__name__,
            "settings": _settings(self.head),
            "temperature": self._temperature,
            "labels": self.labels,
            "groups": self.groups,
        }
        tensors = {"features": self.features, "coefficients": self._coefficients, "held_out": self._held_out}
        tensors |= {"space": vars(self._space), "novelty": vars(self._novelty)}
        tensors |= {} if self.unlabelled is None else {"unlabelled": self.unlabelled}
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
            on = {name: apply(lambda part: part.to(device), group) for name, group in tensors.items()}
            self._store_arguments(
                head, on["features"], record["labels"], record["groups"], on.get("unlabelled")
            )
            with inference(head):
                self._build_index(Scaling(**on["space"]))
            self._coefficients, self._novelty = on["coefficients"], Novelty(**on["novelty"])
            self._held_out, self._temperature = tensors["held_out"], float(record["temperature"])
            if self._held_out.shape != (len(self), len(self.classes)):
                raise ValueError("its two files are not of one support set")
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"{Path(folder, files.RECORD)} can't be loaded: {cause}") from error
        return self

    def _store_arguments(
        self,
        head: Head,
        features: AnyFeatures,
        labels: Labels,
        groups: Labels | None,
        unlabelled: AnyFeatures | None,
    ) -> None:
        """Checks and keeps the arguments."""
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
        device = parts(self.features)[0].device
        self._labels = torch.as_tensor(class_of, device=device)
        self._sources = torch.as_tensor(
            range(size) if groups is None else encode_labels(groups)[1], device=device
        )
        self._ridge = head if isinstance(head, Ridge) else Ridge()  # similarities are measured in its space
        self._closed_form = type(head).compare is Ridge.compare
        with inference(head):
            self._described = self._ridge.encode(self.features)
            self._encoded = self._described if self._closed_form else map_clips(head.encode, self.features)

    def _build_index(self, space: Scaling) -> None:
        """Prepares what queries are compared with."""
        self._space, self._index = space, SupportIndex(self._ridge, space, self._described)
        self._pool = None if self.unlabelled is None else WithUnlabelled(self.head, self.unlabelled)
        if self._pool:
            self._neighbourhoods = self._pool.neighbourhoods(self._described)

    def _fit(self) -> None:
        gram, distances, matches = (self._space.scale.new_empty(len(self), len(self)) for _ in range(3))
        for start in range(0, len(self), _CHUNK):
            rows = slice(start, start + _CHUNK)
            found = self._index(take(self._described, rows))
            gram[rows], distances[rows], matches[rows] = found.products, found.distances, found.matches
        scene = named(self._described).get(_SCENE)
        setting = distances if scene is None else torch.cdist(scene, scene).square()
        self._novelty = Novelty.fit(distances, matches, setting, self._labels, self._sources)

        labels, sources = self._labels.cpu(), self._sources.cpu()
        if self._closed_form:
            self._coefficients, self._held_out = solve_and_hold_out(self._ridge, gram, labels, sources)
        else:
            self._coefficients = gram.new_zeros(0)
            self._held_out = held_out_by_folds(self.head, self._encoded, labels, sources)
        others = self._sources[:, None] != self._sources
        if self._closed_form and self._ridge.views:
            matches = matches.masked_fill(~others, -math.inf)
            self._held_out += self._ridge.view_logits(matches, self._labels, len(self.classes)).cpu()
        if self._pool:
            overlaps = self._neighbourhoods @ self._neighbourhoods.T
            self._held_out += self._pool.gain(overlaps, self._labels, others).cpu()
        self._temperature = 1.0 if self.head.calibrated else _fit_temperature(*self._held_out_examples())

    def _chunks(self, features: AnyFeatures) -> Iterator[Features]:
        queries = checked_features(features, like=self.features)
        return (take(queries, slice(n, n + _CHUNK)) for n in range(0, max(count(queries), 1), _CHUNK))

    def _compare(self, queries: Features) -> tuple[Similarities, Tensor]:
        """The queries' similarities to the examples, and their logits (Q, N)."""
        described = self._ridge.encode(queries)
        similarities = self._index(described)
        if not count(queries):
            return similarities, torch.zeros(0, len(self.classes))
        if self._closed_form:
            logits = similarities.products @ self._coefficients
            if self._ridge.views:
                logits += self._ridge.view_logits(similarities.matches, self._labels, len(self.classes))
        else:
            encoded = map_clips(self.head.encode, queries)
            logits = compare_in_chunks(self.head, self._encoded, self._labels.cpu(), encoded)
        if self._pool:
            overlaps = self._pool.neighbourhoods(described) @ self._neighbourhoods.T
            logits = logits + self._pool.gain(overlaps, self._labels).to(logits)
        return similarities, self._temperature * logits.cpu()

    def _held_out_examples(self) -> tuple[Tensor, Tensor]:
        """The held-out logits and the labels of the examples whose class has another source."""
        labels = self._labels.cpu()
        checked = self._held_out.gather(1, labels[:, None]).isfinite().flatten()
        return self._held_out[checked], labels[checked]


def _settings(head: Head | None) -> dict[str, Any] | None:
    return head.settings if isinstance(head, Ridge) else None


def _fit_temperature(logits: Tensor, truth: Tensor) -> float:
    """The factor on a head's logits that best predicts the held-out clips, with a log-normal prior."""
    factors = torch.logspace(-3, 3, 121)
    costs = [F.cross_entropy(f * logits, truth, reduction="sum") + f.log().square() / 8 for f in factors]
    return float(factors[torch.stack(costs).argmin()])
