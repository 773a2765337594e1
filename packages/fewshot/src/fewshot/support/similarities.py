"""Similarities between queries and support clips under the ridge head, in one pass over the support.

For thousands of support clips, reading their features is most of a query's time. So each descriptor's dot
products are taken once, and serve both the regression and the views. Axes: S support clips, Q queries.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from fewshot.features import Features, named, parts
from fewshot.heads.ridge import Ridge, Scaling
from fewshot.heads.views import match

_LEAST_LENGTHS = 1e-4  # of the centre's squared length. Below it, a cosine would be rounding error


@dataclass(frozen=True)
class Similarities:
    """Four measures of each pair of a query and a support clip, (Q, S) each."""

    products: Tensor  # dot products, after the head's scaling
    distances: Tensor  # squared Euclidean distances, after the same scaling
    cosines: Tensor  # after the same scaling
    matches: Tensor  # in the head's views; zero if it has none


class SupportIndex:
    """Holds the encoded `support` of a ridge `head`, scaled by `space`. Call it on encoded queries."""

    def __init__(self, head: Ridge, space: Scaling, support: Features) -> None:
        self._head, names = head, sorted(named(support))
        widths = [part.shape[1] for part in parts(support)]
        self._centres = dict(zip(names, space.centre.split(widths), strict=True))
        self._squares = {name: x[0] ** 2 for name, x in zip(names, space.scale.split(widths), strict=True)}
        self._support = self._centred(support)
        self._lengths = self._squared_lengths(self._support)
        self._norms = {name: named(support)[name].norm(dim=1) for name in head.viewed}
        self._along_centre = {name: self._support[name] @ self._centres[name] for name in head.viewed}

    def __call__(self, queries: Features) -> Similarities:
        centred = self._centred(queries)
        dots = {name: part @ self._support[name].T for name, part in centred.items()}
        products = torch.stack([self._squares[name] * dot for name, dot in dots.items()]).sum(dim=0)
        lengths = self._squared_lengths(centred)[:, None]
        cosines = {name: self._cosines(name, named(queries)[name], dots[name]) for name in self._head.viewed}
        return Similarities(
            products,
            distances=(lengths + self._lengths - 2 * products).clamp(min=0),
            cosines=products / (lengths.sqrt() * self._lengths.sqrt()).clamp(min=1e-24),
            matches=match(self._head.views, cosines) if cosines else torch.zeros_like(products),
        )

    def _centred(self, clips: Features) -> dict[str, Tensor]:
        return {name: part - self._centres[name] for name, part in named(clips).items()}

    def _squared_lengths(self, centred: dict[str, Tensor]) -> Tensor:
        return torch.stack([self._squares[n] * part.norm(dim=1) ** 2 for n, part in centred.items()]).sum(
            dim=0
        )

    def _cosines(self, name: str, queries: Tensor, centred_dots: Tensor) -> Tensor:
        """The cosines of one uncentred descriptor, from q.s = (q - c).(s - c) + q.c + (s - c).c."""
        centre = self._centres[name]
        dots = centred_dots + (queries @ centre)[:, None] + self._along_centre[name]
        lengths = queries.norm(dim=1, keepdim=True) * self._norms[name]
        return dots / lengths.clamp(min=_LEAST_LENGTHS * centre.square().sum() + 1e-24)
