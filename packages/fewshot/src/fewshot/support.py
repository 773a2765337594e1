"""Classifying new clips against one fixed support set, and how far to trust that."""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional as F

from fewshot.episodes import Labels, number
from fewshot.features import Features, count, map_clips, take
from fewshot.heads.base import Head, Shots, inference
from fewshot.heads.ridge import Ridge

_MOST_FOLDS = 100


@dataclass(frozen=True)
class Verdicts:
    """For Q queries. Each depends on the support set alone, and on no other query."""

    probabilities: Tensor  # (Q, N), given that the clip shows one of the classes
    similarity: Tensor  # (Q, S): a cosine with each support clip
    strangeness: Tensor  # (Q,): above 1, a clip is like none of the classes


class SupportSet:
    """`groups` names each clip's source. Without it, every clip is taken to be a source of its own."""

    def __init__(self, head: Head, features: Features, labels: Labels, groups: Labels | None = None) -> None:
        self.classes, class_of = number(labels)
        if len(self.classes) < 2 or len(class_of) != count(features):
            raise ValueError(
                f"a support set needs two classes or more, and a label for each clip; got {count(features)} "
                f"clips and {len(class_of)} labels of {len(self.classes)} classes"
            )
        self._head, self._labels = head, torch.from_numpy(class_of)
        self._sources = torch.arange(len(class_of)) if groups is None else torch.from_numpy(number(groups)[1])
        with inference(head):
            self._encoded = map_clips(head.encode, features)
        self._ridge = head if isinstance(head, Ridge) else Ridge()  # likeness is judged in its space
        described = self._ridge.encode(features)
        self._space = self._ridge.space(described, self._labels)
        self._points = self._space(described)
        self._means = Shots(self._labels, self._points.device).mean(self._points)

    def classify(self, features: Features) -> Verdicts:
        with inference(self._head):
            logits = self._logits(self._encoded, self._labels, map_clips(self._head.encode, features))
        points = self._space(self._ridge.encode(features))
        return Verdicts(
            probabilities=(self._scale * logits).softmax(dim=1),
            similarity=(F.normalize(points) @ F.normalize(self._points).T).cpu(),
            strangeness=(torch.cdist(points, self._means).amin(dim=1) / self._reach).cpu(),
        )

    def held_out_confusion(self) -> Tensor:
        """(N, N): how many clips of the row's class get the column's, when their own source is left out.

        A class with one source can't be checked, and has an empty row. Where there are over 100
        sources, they are left out in 100 sets.
        """
        logits, truth = self._held_out
        size = len(self.classes)
        return torch.bincount(truth * size + logits.argmax(dim=1), minlength=size * size).view(size, size)

    @cached_property
    def _held_out(self) -> tuple[Tensor, Tensor]:
        logits = torch.full((len(self._labels), len(self.classes)), -math.inf)
        folds = self._sources % _MOST_FOLDS
        for fold in folds.unique():
            out, kept = torch.where(folds == fold)[0], torch.where(folds != fold)[0]
            present, labels = self._labels[kept].unique(return_inverse=True)
            if len(present) > 1:
                with inference(self._head):
                    found = self._logits(take(self._encoded, kept), labels, take(self._encoded, out))
                logits[out[:, None], present] = found
        checked = logits.gather(1, self._labels[:, None]).isfinite().flatten()
        return logits[checked], self._labels[checked]

    @cached_property
    def _scale(self) -> float:
        """The factor on a head's logits that best predicts the held-out clips, with a log-normal prior."""
        if self._head.calibrated:
            return 1.0
        logits, truth = self._held_out
        scales = torch.logspace(-3, 3, 121)
        costs = [F.cross_entropy(s * logits, truth, reduction="sum") + s.log().square() / 8 for s in scales]
        return float(scales[torch.stack(costs).argmin()])

    @cached_property
    def _reach(self) -> float:
        """How far nearly all clips lie from their class's other sources, or else classes from each other."""
        peers = (self._labels[:, None] == self._labels) & (self._sources[:, None] != self._sources)
        if not (checked := peers.any(dim=1)).any():
            return max(float(torch.pdist(self._means.cpu()).max()), 1e-6)
        others = F.normalize(peers[checked].to(self._points), p=1) @ self._points
        distances = (self._points[checked] - others).norm(dim=1)
        return max(float(distances.quantile(0.975, interpolation="higher")), 1e-6)

    def _logits(self, support: Features, labels: Tensor, queries: Features) -> Tensor:
        starts = range(0, count(queries), 32)
        return torch.cat(
            [self._head.compare(support, labels, take(queries, slice(n, n + 32))) for n in starts]
        ).cpu()
