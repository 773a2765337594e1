"""Adding the classes' names to any head's logits, as far as the support shows that the names fit.

An image-text model such as SigLIP 2 gives each name a vector, and each clip one too: its descriptor `words`.
Their cosine says how well the name describes the clip. But classes are often called `g01`, or differ only in
motion, which such a model can't see. So the names are first tested on the examples, whose labels are known.

Axes: S support clips, Q queries, N classes, D the vectors' width. Leading axes, for episodes, pass through.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn import functional as F

from fewshot.features import Features, as_features, check_finite, named, parts
from fewshot.heads.prototypes import pool_frames
from fewshot.linalg import solve

WORDS = "words"
NameVectors: TypeAlias = Mapping[Any, Tensor | ArrayLike]  # by label


@dataclass(frozen=True)
class NameRule:
    """Constants from tuning/names.py, for SigLIP 2's cosines."""

    sharpness: float = 49  # the factor on the cosines when the names are tested on the examples
    enough: float = 0.2  # the share of the labels' entropy that the names must explain to get half the trust
    steepness: float = 6.4  # how fast trust rises past that, for each root of an example
    margin: float = 0.013  # by how much an example's cosine with its own name should exceed the others
    penalty: float = 0.22  # the ridge penalty on correcting the names' vectors towards that
    weight: float = 104  # the factor on the cosines at full trust: the fitted 130, softened as the heads are


RULE = NameRule()
_ZERO_SHOT_SCALE = 130  # on the cosines where there is no example; it calibrates the tuning classes
_USUAL_SPREAD = 2.5  # the standard deviation of a query's logits under the built-in, calibrated heads


@dataclass(frozen=True)
class FittedNames:
    """The names of a support's classes, weighed and corrected by its examples. `fit` makes one."""

    vectors: Tensor  # (..., N, D): their dot products with a query's `words` are what its logits gain
    trust: Tensor  # (...), from 0 to 1

    @classmethod
    def fit(cls, support: Tensor, labels: Tensor, names: Tensor, rule: NameRule = RULE) -> Self:
        """Takes the examples' unit `words` (..., S, D), their `labels` (S,) and unit `names` (..., N, D)."""
        classes, identity = names.shape[-2], torch.eye(names.shape[-2]).to(names)
        members = F.one_hot(labels, classes).to(names).T  # (N, S)
        averages = F.normalize(members, p=1)

        # Trust follows the share of the labels' entropy that the names alone explain, and the number of
        # examples behind that figure. Each class counts alike, however many examples it has.
        log_probabilities = (rule.sharpness * names @ support.mT).log_softmax(dim=-2)  # (..., N, S)
        explained = 1 + (log_probabilities * averages).sum(dim=(-2, -1)) / (classes * math.log(classes))
        examples = classes / members.sum(dim=1).reciprocal().mean()
        trust = torch.sigmoid(rule.steepness * examples.sqrt() * (explained - rule.enough))

        # Ridge regression from the names as a prior: the least change that suits each class's mean better.
        means = averages @ support  # (..., N, D)
        errors = rule.margin * identity - means @ names.mT
        errors = errors - errors.mean(dim=-1, keepdim=True)  # what all names share changes no probability
        corrected = names + solve(means @ means.mT + rule.penalty * identity, errors).mT @ means
        centred = corrected - corrected.mean(dim=-2, keepdim=True)
        return cls(rule.weight * trust[..., None, None] * centred, trust)

    def __call__(self, queries: Tensor) -> Tensor:
        """The queries' unit `words` (..., Q, D) -> what their logits gain (..., Q, N)."""
        return queries @ self.vectors.mT


def name_probabilities(features: Features, names: NameVectors) -> Tensor:
    """Zero-shot classification: (clips, N) in the order of `names`, from the clips' `words` alone."""
    words = split_words(features)[1]
    return (_ZERO_SHOT_SCALE * words @ name_matrix(names, list(names), words).T).softmax(dim=1)


def split_words(features: Features) -> tuple[Features, Tensor]:
    """The features that a head would get without names, and each clip's `words` at unit length."""
    others = dict(named(features))
    if WORDS not in others:
        raise ValueError(f"names need the clips' descriptor {WORDS!r}, from the model that read the names")
    words = others.pop(WORDS).float()
    words = pool_frames(words) if words.ndim == 3 else F.normalize(words)
    return (others["frames"] if list(others) == ["frames"] else others or features), words


def name_matrix(names: NameVectors, classes: Sequence, words: Tensor) -> Tensor:
    """The unit vectors (N, D) of the `classes`' names, checked against the clips' `words` (clips, D)."""
    if lacking := [str(label) for label in classes if label not in names]:
        raise ValueError(f"names needs a vector for each class, but lacks: {', '.join(lacking)}")
    rows = [parts(as_features(names[label]))[0] for label in classes]
    if wrong := {tuple(row.shape) for row in rows} - {words.shape[1:]}:
        raise ValueError(f"each name must be a vector as wide as `words`, {words.shape[1]}; got {min(wrong)}")
    check_finite(matrix := torch.stack(rows).to(words), "names")
    return F.normalize(matrix.detach())


def on_calibrated_scale(logits: Tensor) -> Tensor:
    """An uncalibrated head's logits (..., N), at the spread that the names' weight was chosen for.

    Their order stays the same. -inf, for a class that is left out, stays too.
    """
    present = logits.where(logits.isfinite(), math.nan)
    mean = present.nanmean(dim=-1, keepdim=True)
    spread = (present - mean).square().nanmean(dim=-1, keepdim=True).sqrt()
    return (_USUAL_SPREAD * (logits - mean) / spread.clamp(min=1e-12)).where(logits.isfinite(), logits)
