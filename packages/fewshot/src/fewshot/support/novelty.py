"""Open-set detection: a clip's novelty score, and the threshold beyond which it counts as unknown.

The threshold comes from how far the support's clips lie from the rest of their class. Cuts of one recording
lie far closer than new recordings will, and their sources are often not given. So near-duplicates are found
from the features and count as one example, and the threshold stays lenient until there are several.

Axes: S support clips, Q queries, N classes. Leading axes, for batches of support sets, pass through.
"""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from fewshot.heads.views import class_match


@dataclass(frozen=True)
class NoveltyRule:
    """Constants from tuning/novelty.py. Squared distances are in units of their mean between classes."""

    contrast: float = 0.65  # the power of a clip's distance to the other classes that divides its score
    match_weight: float = 0.24  # the log of the discount for each unit of match in the head's views
    match_limit: float = 2.3  # a closer match says no more
    lenient: float = 1.0  # the threshold for one example a class
    deviations: float = 1.3  # with more: so many standard deviations above the support's mean score...
    slack: float = 0.09  # ...and this share of the way from that mean to `lenient`
    duplicate: float = 0.012  # two clips this close count as one example...
    distinct: float = 0.22  # ...and from this distance on as two
    enough: float = 4.5  # distinct examples a class at which no leniency is left
    lone: float = 0.6  # the leniency that a class of one example keeps beside classes of many


RULE = NoveltyRule()
_FAR = 2.0  # lying still further from the other classes says no more: the clip may be far from all


@dataclass(frozen=True)
class Novelty:
    """A fitted support set's measure of novelty. `fit` makes one, and calling it scores queries."""

    unit: Tensor  # (..., 1, 1): the mean squared distance between clips of two classes
    chance_match: Tensor  # (..., 1, 1): their mean match in the head's views
    spread: Tensor  # (..., 1, N): each class's mean squared distance to its own mean, in units
    threshold: Tensor  # (..., 1, N)

    @classmethod
    def fit(
        cls,
        distances: Tensor,
        matches: Tensor,
        setting: Tensor,
        labels: Tensor,
        sources: Tensor,
        rule: NoveltyRule = RULE,
    ) -> Self:
        """Takes `labels` (S,), `sources` (..., S), and three tables (..., S, S) of the support's pairs.

        They are the squared `distances` in the head's space, the `matches` in its views (zero without views),
        and squared distances in whatever shows the `setting` in which a clip was recorded.
        """
        same = labels[:, None] == labels
        shares = F.normalize(F.one_hot(labels).to(distances), p=1, dim=0)  # (S, N): averages over a class

        def between_classes(table: Tensor) -> Tensor:
            return table.masked_fill(same, 0).sum(dim=(-2, -1), keepdim=True) / (~same).sum()

        unit, chance_match = between_classes(distances).clamp(min=1e-12), between_classes(matches)
        distances = distances / unit
        to_classes = distances @ shares
        spread = (to_classes * shares).sum(dim=-2, keepdim=True) / 2

        apart = setting / between_classes(setting).clamp(min=1e-12)
        repeats = ((rule.distinct - apart) / (rule.distinct - rule.duplicate)).clamp(0, 1)
        repeats = repeats.masked_fill(sources[..., None] == sources[..., None, :], 1) * same
        examples = (1 / repeats.sum(dim=-1))[..., None, :] @ (shares > 0).to(distances)  # (..., 1, N)

        peers = same & (repeats < 0.5)  # the clips of a clip's class that don't repeat it
        to_others = (_to_others(to_classes) * (shares > 0)).sum(dim=-1)
        scores = _scores_among_peers(distances, matches - chance_match, peers, to_others, rule)
        strict = _upper_bound(scores, peers.any(dim=-1), rule)[..., None]

        leniency = ((rule.enough - examples.mean(dim=-1, keepdim=True)) / (rule.enough - 1)).clamp(0, 1)
        leniency = leniency + (1 - leniency) * rule.lone * (2 - examples).clamp(0, 1)
        return cls(unit, chance_match, spread, strict + leniency * (rule.lenient - strict).clamp(min=0))

    def __call__(
        self, distances: Tensor, matches: Tensor, labels: Tensor, rule: NoveltyRule = RULE
    ) -> Tensor:
        """Queries' squared distances and matches (..., Q, S) -> novelty (..., Q). Above 1 is unknown."""
        distances, classes = distances / self.unit, self.spread.shape[-1]
        to_classes = distances @ F.normalize(F.one_hot(labels, classes).to(distances), p=1, dim=0)
        nearest = to_classes.scatter_reduce(-1, labels.expand_as(distances), distances, "amin")
        match = class_match(matches, labels, classes)[0] - self.chance_match
        scores = _score(torch.minimum(to_classes - self.spread, nearest), _to_others(to_classes), match, rule)
        return (scores / self.threshold.clamp(min=1e-6)).amin(dim=-1)


def _scores_among_peers(
    distances: Tensor, matches: Tensor, peers: Tensor, to_others: Tensor, rule: NoveltyRule
) -> Tensor:
    """Each support clip's score (..., S), as if its class held only its `peers` (..., S, S)."""
    weights = F.normalize(peers.to(distances), p=1, dim=-1)
    to_mean = (weights * (distances - weights @ distances / 2)).sum(dim=-1)
    nearest = distances.masked_fill(~peers, math.inf).amin(dim=-1)
    match = matches.masked_fill(~peers, -1e30).logsumexp(dim=-1) - peers.sum(dim=-1).clamp(min=1).log()
    return _score(torch.minimum(to_mean, nearest), to_others, match, rule)


def _upper_bound(scores: Tensor, counted: Tensor, rule: NoveltyRule) -> Tensor:
    """A threshold (..., 1) above nearly all of the `counted` scores (..., S); lenient if none is."""
    count = counted.sum(dim=-1, keepdim=True)
    mean = (scores * counted).sum(dim=-1, keepdim=True) / count.clamp(min=1)
    variance = ((scores - mean).square() * counted).sum(dim=-1, keepdim=True) / (count - 1).clamp(min=1)
    margin = rule.slack * (rule.lenient - mean).clamp(min=0) + rule.deviations * (variance + 1e-12).sqrt()
    return torch.where(count > 0, mean + margin, rule.lenient)


def _to_others(to_classes: Tensor) -> Tensor:
    """(..., N) -> (..., N): for each class, the mean over the other classes."""
    return (to_classes.sum(dim=-1, keepdim=True) - to_classes) / (to_classes.shape[-1] - 1)


def _score(to_class: Tensor, to_others: Tensor, match: Tensor, rule: NoveltyRule) -> Tensor:
    """High for a clip that doesn't belong to a class.

    `to_class` is its squared distance to the class's mean, or to the class's nearest clip where that is less,
    so that an example of a new kind can't draw a class away from the clips that it already had.
    """
    discount = (-rule.match_weight * match.clamp(-rule.match_limit, rule.match_limit)).exp()
    return to_class.clamp(min=0) / to_others.clamp(1e-6, _FAR) ** rule.contrast * discount
