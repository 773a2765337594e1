"""Ridge regression on the support set, in closed form, over one descriptor or several.

Axes: E episodes, S support clips, Q queries, N classes, P descriptors.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from fewshot.episodes.batches import Batching, EpisodeBatch
from fewshot.episodes.tables import PairFunction
from fewshot.features import Features, apply, named, parts
from fewshot.heads.base import Head, class_sizes
from fewshot.heads.prototypes import pool_frames
from fewshot.heads.views import View, check_weights, class_match, match
from fewshot.linalg import solve

_NUISANCE_FLOOR = 0.09  # the least share of its scale that a nuisance descriptor keeps
_TINY = 1e-12  # keeps identical clips from dividing by zero


@dataclass(frozen=True)
class Scaling:
    """Turns a clip into one vector: its descriptors, concatenated, centred and scaled."""

    centre: Tensor  # (D,), where D is the sum of the descriptors' widths
    scale: Tensor  # (D,)

    def __call__(self, clips: Features) -> Tensor:
        return (torch.cat(parts(clips), dim=1) - self.centre) * self.scale


class Ridge(Head):
    """Regresses one-hot labels on the support's features. It has nothing to train.

    Features are a tensor or a dict of named descriptors, each (clips, D) or (clips, frames, D). Each
    descriptor is scaled by the variance of its class means, so where all classes share a scene, motion
    decides, and where scenes differ, appearance takes over.

    Args:
        penalty: The regression's penalty, relative to the support's mean squared length.
        scale: The factor that turns the regression's output into calibrated logits.
        doubted: Nuisance descriptors, such as facing direction. They are down-weighted unless their
            within-class variance is small.
        weights: Each descriptor's prior weight, 1 by default. It acts as a factor on its squared length.
        views: `View`s, or dicts of their fields. They add a nearest-neighbour term to the logits.
        view_scale: The factor on that term.
        growth: The factor that `scale` gains from one example a class to very many. Above 1, the regression
            grows more confident with more examples, and counts for more beside the views.
        view_decay: With n examples a class, the views' term is divided by n to this power.
    """

    calibrated = True
    batching = Batching(clips=2048, table=2**23)  # with seven descriptors, two such tables take 0.5 GB

    def __init__(
        self,
        penalty: float = 0.03,
        scale: float = 10,
        doubted: Collection[str] = (),
        *,
        weights: Mapping[str, float] | None = None,
        views: Sequence[View | Mapping[str, Any]] = (),
        view_scale: float = 1,
        growth: float = 1,
        view_decay: float = 0,
    ) -> None:
        super().__init__()
        factors = {"penalty": penalty, "scale": scale, "view_scale": view_scale, "growth": growth}
        for name, value in factors.items():
            if not 0 < value < math.inf:
                raise ValueError(f"{name} must be a finite number above 0, got {value}")
        if not 0 <= view_decay < math.inf:
            raise ValueError(f"view_decay must be a finite number from 0, got {view_decay}")
        self.penalty, self.scale, self.growth = penalty, scale, growth
        self.view_scale, self.view_decay = view_scale, view_decay
        self.doubted = [doubted] if isinstance(doubted, str) else sorted(doubted)
        self.weights = dict(weights or {})
        check_weights(self.weights)
        self.views = [view if isinstance(view, View) else View(**view) for view in views]
        self.viewed = sorted({name for view in self.views for name in view.weights})  # what views use

    @property
    def settings(self) -> dict[str, Any]:
        """Arguments that make the same head again, as plain JSON values."""
        views = [
            {"weights": dict(v.weights), "bias": v.bias, "unsigned": sorted(v.unsigned)} for v in self.views
        ]
        names = ("penalty", "scale", "growth", "doubted", "weights", "view_scale", "view_decay")
        return {name: getattr(self, name) for name in names} | {"views": views}

    def encode(self, features: Features) -> Features:
        """One vector for each clip and descriptor, in float32 or better."""
        if missing := {*self.weights, *self.viewed} - set(named(features)):
            raise ValueError(
                f"the ridge head weighs descriptors that the features lack: {', '.join(sorted(missing))}"
            )
        features = apply(lambda part: part.to(torch.promote_types(part.dtype, torch.float32)), features)
        return apply(lambda part: pool_frames(part) if part.ndim == 3 else part, features)

    def compare(self, support: Features, support_labels: Tensor, query: Features) -> Tensor:
        labels = support_labels.to(parts(support)[0].device)
        space = self.space(support, labels)
        points = space(support)
        logits = space(query) @ points.T @ self._solve(points @ points.T, labels)
        if self.views:
            matches = self.matches(self.unit_vectors(query), self.unit_vectors(support))
            logits = logits + self.view_logits(matches, labels, logits.shape[1])
        return logits

    def compare_episodes(self, episodes: EpisodeBatch) -> Tensor:
        return self.compare_pairs(episodes, self.pairs)

    def pairs(self, left: Features, right: Features) -> dict[str, Tensor]:
        """Clips (E, A, D) and (E, B, D) -> the dot products and the views' matches, each (E, A, B)."""
        left, right = named(left), named(right)
        pairs = {f"dot {name}": part @ right[name].mT for name, part in left.items()}
        if self.views:
            lengths = {
                n: left[n].norm(dim=2)[:, :, None] * right[n].norm(dim=2)[:, None] for n in self.viewed
            }
            cosines = {name: pairs[f"dot {name}"] / lengths[name].clamp(min=1e-24) for name in self.viewed}
            pairs["matches"] = match(self.views, cosines)
        return pairs

    def compare_pairs(self, episodes: EpisodeBatch, pairs: PairFunction) -> Tensor:
        """The logits (E, Q, N) from what `pairs` gives alone, which is computed once for all episodes."""
        within, across = episodes.within_support(pairs), episodes.query_to_support(pairs)
        return self.compare_products(_dots(within), _dots(across), across.get("matches"), episodes.way)

    def compare_products(
        self, within: dict[str, Tensor], across: dict[str, Tensor], matches: Tensor | None, way: int
    ) -> Tensor:
        """Logits (E, Q, N) of episodes whose support is in class order, with equal shots.

        It takes each descriptor's dot products `within` the support (E, S, S) and `across` from queries to
        support (E, Q, S), and the views' `matches` (E, Q, S) if there are views.
        """
        grams, crosses = torch.stack(parts(within), dim=1), torch.stack(parts(across), dim=1)  # (E, P, ., S)
        size = grams.shape[-1]
        labels = torch.arange(size, device=grams.device) // (size // way)
        # The mean squared lengths of the clips, of their class means and of their centre: (E, P) each.
        clips = grams.diagonal(dim1=2, dim2=3).mean(dim=2)
        means = grams.flatten(2) @ (labels[:, None] == labels).flatten().to(grams) * (way / size**2)
        centre = grams.mean(dim=(2, 3))
        spread = (means - centre).clamp(min=0) * way / (way - 1)
        chance = (clips - means) * way / (size - way) if size > way else None
        squares = self._scales(sorted(within), spread, chance).square()[:, None]  # (E, 1, P)
        gram, cross = ((squares @ x.flatten(2)).view(len(x), -1, size) for x in (grams, crosses))
        gram, cross = (x - gram.mean(dim=1, keepdim=True) for x in (gram, cross))
        gram, cross = (x - x.mean(dim=2, keepdim=True) for x in (gram, cross))
        logits = cross @ self._solve(gram, labels, way)
        return logits if matches is None else logits + self.view_logits(matches, labels, way)

    def space(self, support: Features, labels: Tensor) -> Scaling:
        """The scaling of the regression's inputs, for encoded `support` clips of `labels` (S,) in 0..N-1."""
        counts = class_sizes(labels)
        centres, spreads, residuals = [], [], []
        for part in parts(support):
            means = part.new_zeros(len(counts), part.shape[1]).index_add(0, labels, part) / counts[:, None]
            centres.append(means.mean(dim=0))
            spreads.append((means - centres[-1]).square().sum() / max(len(counts) - 1, 1))
            residuals.append((part - means[labels]).square().sum())
        freedom = len(labels) - len(counts)
        chance = torch.stack(residuals) / freedom * (1 / counts).mean() if freedom else None
        scales = self._scales(sorted(named(support)), torch.stack(spreads), chance)
        widths = [scale.expand_as(centre) for scale, centre in zip(scales, centres, strict=True)]
        return Scaling(torch.cat(centres), torch.cat(widths))

    def penalty_for(self, gram: Tensor) -> Tensor:
        """The support's Gram matrix (..., S, S) -> the ridge penalty (..., 1, 1) to add to its diagonal."""
        return (
            self.penalty * gram.diagonal(dim1=-2, dim2=-1).mean(dim=-1).clamp(min=0)[..., None, None] + _TINY
        )

    def scale_for(self, counts: Tensor) -> Tensor:
        """Each class's number of examples (..., N), 0 if it is absent -> the logits' factor (..., 1).

        All classes share it, so that it favours none. It follows the harmonic mean of their sizes, so that
        one large class, such as a background, adds little confidence about the small ones.
        """
        return self.scale * self.growth ** (1 - _inverse_shots(counts))

    def targets(self, labels: Tensor, classes: int = -1) -> Tensor:
        """The logits (S, N) that the regression aims at for support clips of `labels`."""
        onehot = F.one_hot(labels, classes)
        return self.scale_for(onehot.sum(dim=0)) * (onehot - 1 / onehot.shape[1])

    def unit_vectors(self, clips: Features) -> dict[str, Tensor]:
        """The descriptors that the views use, at unit length."""
        return {name: F.normalize(named(clips)[name], dim=-1) for name in self.viewed}

    def matches(self, queries: dict[str, Tensor], support: dict[str, Tensor]) -> Tensor:
        """The `unit_vectors` of queries and of support clips -> each pair's match (Q, S) in its best view."""
        return match(self.views, {name: queries[name] @ support[name].T for name in self.viewed})

    def view_logits(self, matches: Tensor, labels: Tensor, classes: int) -> Tensor:
        """Matches (..., S) with support clips of `labels` -> what the views add to the logits (..., N).

        A match of -inf leaves that clip out.
        """
        found, counts = class_match(matches, labels, classes)
        return self.view_scale * _inverse_shots(counts).clamp(min=_TINY) ** self.view_decay * found

    def _solve(self, gram: Tensor, labels: Tensor, classes: int = -1) -> Tensor:
        """The support's dot products (..., S, S) -> the coefficients (..., S, N) on a query's."""
        system = gram + self.penalty_for(gram) * torch.eye(len(labels), device=gram.device)
        targets = self.targets(labels, classes).to(gram).expand(*gram.shape[:-1], -1)
        return solve(system, targets)

    def _scales(self, names: list[str], spread: Tensor, chance: Tensor | None) -> Tensor:
        """The factor (..., P) on each descriptor, from the variance of its class means, `spread` (..., P).

        `chance` is the part of it that within-class noise explains, or None with one example a class.
        """
        weights = torch.stack([spread.new_ones(()) * self.weights.get(name, 1) for name in names])
        doubted = torch.tensor([name in self.doubted for name in names], device=spread.device)
        spread = spread + _TINY
        agreement = torch.zeros_like(spread) if chance is None else (1 - chance / spread).clamp(0, 1) ** 6
        trust = torch.where(doubted, _NUISANCE_FLOOR + (1 - _NUISANCE_FLOOR) * agreement, 1)
        scales = weights**1.5 * spread * trust  # a weight scales the variance, and its root the descriptor
        return scales / scales.amax(dim=-1, keepdim=True)


def _inverse_shots(counts: Tensor) -> Tensor:
    """The classes' sizes (..., N) -> one over the harmonic mean of those that aren't 0 (..., 1)."""
    present = counts > 0
    return ((present / counts.clamp(min=1)).sum(dim=-1) / present.sum(dim=-1).clamp(min=1))[..., None]


def _dots(pairs: dict[str, Tensor]) -> dict[str, Tensor]:
    """The dot products among what `Ridge.pairs` gave, under their descriptors' names."""
    return {key.removeprefix("dot "): table for key, table in pairs.items() if key != "matches"}
