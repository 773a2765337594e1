"""Ridge regression on the support set, in closed form, over one descriptor or several."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from fewshot.features import Features, apply, parts
from fewshot.heads.base import Head, Shots
from fewshot.heads.prototypes import pool_frames

_UNPROVEN = 0.09  # the share of its weight that a doubted descriptor keeps in any case


@dataclass(frozen=True)
class Space:
    """Places clips as one vector each: their descriptors side by side, centred and scaled."""

    centres: list[Tensor]
    scales: Tensor

    def __call__(self, clips: Features) -> Tensor:
        placed = zip(parts(clips), self.centres, self.scales, strict=True)
        return torch.cat([(part - centre) * scale for part, centre, scale in placed], dim=1)


class Ridge(Head):
    """Regresses one-hot labels on descriptors, each (B, D), or (B, T, D) over frames.

    `penalty` is relative to the support's mean squared length. `scale` turns the fit into calibrated logits.
    `doubted` names descriptors that are often beside the point, such as which way the actor faces.
    """

    calibrated = True

    def __init__(
        self,
        penalty: float = 0.03,
        scale: float = 10,
        doubted: Collection[str] = (),
        *,
        weights: Mapping[str, float] | None = None,
    ) -> None:
        super().__init__()
        if penalty <= 0 or scale <= 0:
            raise ValueError(f"penalty and scale must be above 0, got {penalty} and {scale}")
        self.penalty, self.scale, self.doubted = penalty, scale, doubted
        self.weights = dict(weights or {})

    def encode(self, features: Features) -> Features:
        return apply(lambda part: pool_frames(part) if part.ndim == 3 else part, features)

    def compare(self, support: Features, support_labels: Tensor, query: Features) -> Tensor:
        space = self.space(support, support_labels)
        known = space(support)
        kernel = known @ known.T
        ridge = (self.penalty * kernel.diagonal().mean() + 1e-12) * torch.eye(len(known), device=known.device)
        targets = F.one_hot(support_labels).to(kernel)
        coefficients, _ = torch.linalg.solve_ex(kernel + ridge, targets - 1 / targets.shape[1])
        return self.scale * (space(query) @ known.T) @ coefficients

    def space(self, support: Features, labels: Tensor) -> Space:
        """Scales each descriptor by the variance of its class means. Its own length is its prior weight.

        So where all classes share a scene, appearance drops out and motion decides; where scenes differ,
        appearance takes over. A doubted descriptor counts in full only if each class's clips agree on it.
        """
        named = support if isinstance(support, dict) else {"": support}
        shots = Shots(labels, parts(support)[0].device)
        centres, spreads = [], []
        for name, part in sorted(named.items()):
            means = shots.mean(part)
            centres.append(means.mean(dim=0))
            spread = (means - centres[-1]).square().sum() / (len(means) - 1) + 1e-12
            if name in self.doubted:
                agreement = _agreement(part - means[labels], labels, spread)
                spread = spread * (_UNPROVEN + (1 - _UNPROVEN) * agreement)
            spreads.append(spread * self.weights.get(name, 1) ** 1.5)
        scales = torch.stack(spreads)
        return Space(centres, scales / scales.max())


def _agreement(residuals: Tensor, labels: Tensor, spread: Tensor) -> Tensor | float:
    """Near 1 if little of the class means' `spread` is chance; 0 if single clips can't tell."""
    counts = labels.bincount()
    if not (freedom := len(labels) - len(counts)):
        return 0.0
    chance = residuals.square().sum() / freedom * (1 / counts).mean()
    return (1 - chance / spread).clamp(min=0) ** 6
