"""The numbers behind a `SupportSet`: its fit to the examples, and the scoring of queries with that fit.

Axes: S support clips, Q queries, N classes.
"""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from fewshot.episodes.leaks import check_head
from fewshot.features import Features, count, map_clips, named, take
from fewshot.heads.base import Head
from fewshot.heads.ridge import Ridge, Scaling
from fewshot.names import FittedNames, on_calibrated_scale, split_words
from fewshot.support.held_out import compare_in_chunks, held_out_by_folds, solve_and_hold_out
from fewshot.support.novelty import Novelty
from fewshot.support.similarities import Similarities, SupportIndex
from fewshot.support.unlabelled import WithUnlabelled

CHUNK = 512  # clips at a time, which bounds the memory
_SCENE = "scene"  # the descriptor that best shows which clips were cut from one recording


class SupportFit:
    """Fits `head` to checked `features`, or restores what `tensors` gave. Use it under `inference(head)`.

    `labels` (S,) are in 0..N-1 and `sources` (S,) in 0..G-1. `names` (N, D) are unit vectors.

    Attributes:
        held_out: (S, N) each example's logits with its source left out, before the temperature.
        temperature: the factor that turns the head's logits into calibrated ones.
    """

    def __init__(
        self,
        head: Head,
        features: Features,
        labels: Tensor,
        sources: Tensor,
        *,
        unlabelled: Features | None,
        names: Tensor | None,
        stored: dict[str, Any] | None = None,
    ) -> None:
        self._head, self._labels, self._sources, self._names = head, labels, sources, names
        self._classes = int(labels.max()) + 1
        self._read_names = names if head.reads_names else None
        self._ridge = head if isinstance(head, Ridge) else Ridge()  # similarities are measured in its space
        self._closed_form = type(head).compare is Ridge.compare and self._read_names is None
        if not stored and type(head) is not Ridge:
            check_head(head, self._for_head(features), self._read_names)
        self._described = self._describe(features)
        self._space = Scaling(**stored["space"]) if stored else self._ridge.space(self._described, labels)
        self._index = SupportIndex(self._ridge, self._space, self._described)
        self._encoded = self._described if self._closed_form else self._encode(features)
        self.pool = None if unlabelled is None else WithUnlabelled(head, self._visual(unlabelled))
        if self.pool:
            self.neighbourhoods = self.pool.neighbourhoods(self._described)
        self.fitted_names: FittedNames | None = None
        if stored:
            self._coefficients, self._novelty = stored["coefficients"], Novelty(**stored["novelty"])
            self.held_out, self.temperature = stored["held_out"].cpu(), stored["temperature"]
            self.fitted_names = FittedNames(**stored["fitted_names"]) if "fitted_names" in stored else None
        else:
            self._fit_head()
            if names is not None and not head.reads_names:
                self._fit_names(split_words(features)[1], names)
            self.temperature = 1.0 if head.calibrated else _fit_temperature(*self.checkable())

    def tensors(self) -> dict[str, Tensor | dict[str, Tensor]]:
        """What was fitted. With `temperature`, that is what the constructor takes as `stored`."""
        return {
            "coefficients": self._coefficients,
            "held_out": self.held_out,
            "space": vars(self._space),
            "novelty": vars(self._novelty),
            "fitted_names": vars(self.fitted_names) if self.fitted_names else {},
        }

    def compare(self, queries: Features) -> tuple[Similarities, Tensor]:
        """The queries' similarities to the examples, and their logits (Q, N) on the CPU."""
        described = self._describe(queries)
        similarities = self._index(described)
        if not count(queries):
            return similarities, torch.zeros(0, self._classes)
        if self._closed_form:
            logits = similarities.products @ self._coefficients
            if self._ridge.views:
                logits += self._ridge.view_logits(similarities.matches, self._labels, self._classes)
        else:
            encoded, labels = self._encode(queries), self._labels.cpu()
            logits = compare_in_chunks(self._head, self._encoded, labels, encoded, self._read_names)
        if self.pool:
            overlaps = self.pool.neighbourhoods(described) @ self.neighbourhoods.T
            logits = logits + self.pool.gain(overlaps, self._labels).to(logits)
        if self.fitted_names:
            logits = self._calibrated(logits) + self.fitted_names(split_words(queries)[1]).to(logits)
        return similarities, self.temperature * logits.cpu()

    def novelty(self, similarities: Similarities) -> Tensor:
        """(Q,), from what `compare` gave."""
        return self._novelty(similarities.distances, similarities.matches, self._labels)

    def checkable(self) -> tuple[Tensor, Tensor]:
        """The held-out logits and the labels of the examples whose class has another source."""
        labels = self._labels.cpu()
        checked = self.held_out.gather(1, labels[:, None]).isfinite().flatten()
        return self.held_out[checked], labels[checked]

    def _fit_head(self) -> None:
        size = len(self._labels)
        gram, distances, matches = (self._space.scale.new_empty(size, size) for _ in range(3))
        for start in range(0, size, CHUNK):
            rows = slice(start, start + CHUNK)
            found = self._index(take(self._described, rows))
            gram[rows], distances[rows], matches[rows] = found.products, found.distances, found.matches
        scene = named(self._described).get(_SCENE)
        setting = distances if scene is None else torch.cdist(scene, scene).square()
        self._novelty = Novelty.fit(distances, matches, setting, self._labels, self._sources)

        labels, sources = self._labels.cpu(), self._sources.cpu()
        if self._closed_form:
            self._coefficients, self.held_out = solve_and_hold_out(self._ridge, gram, labels, sources)
        else:
            self._coefficients = gram.new_zeros(0)
            self.held_out = held_out_by_folds(self._compare_fold, self._encoded, labels, sources)
        others = self._sources[:, None] != self._sources
        if self._closed_form and self._ridge.views:
            matches = matches.masked_fill(~others, -math.inf)
            self.held_out += self._ridge.view_logits(matches, self._labels, self._classes).cpu()
        if self.pool:
            overlaps = self.neighbourhoods @ self.neighbourhoods.T
            self.held_out += self.pool.gain(overlaps, self._labels, others).cpu()

    def _compare_fold(self, support: Features, labels: Tensor, queries: Features, classes: Tensor) -> Tensor:
        names = None if self._read_names is None else self._read_names[classes]
        return compare_in_chunks(self._head, support, labels, queries, names)

    def _fit_names(self, words: Tensor, names: Tensor) -> None:
        """Weighs the names, and does so again without each source for the held-out logits."""

        def fold(support: Tensor, labels: Tensor, queries: Tensor, classes: Tensor) -> Tensor:
            return FittedNames.fit(support, labels.to(names.device), names[classes])(queries).cpu()

        self.fitted_names = FittedNames.fit(words, self._labels, names)
        gains = held_out_by_folds(fold, words, self._labels.cpu(), self._sources.cpu())
        # With over 100 sources, a fold can lack a class that its own source's refit has.
        self.held_out = self._calibrated(self.held_out) + gains.nan_to_num(neginf=0)

    def _calibrated(self, logits: Tensor) -> Tensor:
        return logits if self._head.calibrated else on_calibrated_scale(logits)

    def _visual(self, features: Features) -> Features:
        return features if self._names is None else split_words(features)[0]

    def _for_head(self, features: Features) -> Features:
        return features if self._head.reads_names else self._visual(features)

    def _describe(self, features: Features) -> Features:
        return self._ridge.encode(self._visual(features))

    def _encode(self, features: Features) -> Features:
        return map_clips(self._head.encode, self._for_head(features))


def _fit_temperature(logits: Tensor, truth: Tensor) -> float:
    """The factor on a head's logits that best predicts the held-out clips, with a log-normal prior."""
    factors = torch.logspace(-3, 3, 121)
    costs = [F.cross_entropy(f * logits, truth, reduction="sum") + f.log().square() / 8 for f in factors]
    return float(factors[torch.stack(costs).argmin()])
