"""Ridge regression on the support set, in closed form, over one descriptor or several."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from fewshot.features import Features, apply, parts
from fewshot.heads.base import Head, Shots
from fewshot.heads.prototypes import pool_frames


@dataclass(frozen=True)
class Space:
    """Descriptors side by side, centred on a support set and weighed by it.

    Each counts by the square of how far its class means spread. So where all classes share a scene,
    appearance drops out and motion decides; where scenes differ, appearance takes over. A descriptor's own
    scale is its prior weight.
    """

    centres: list[Tensor]
    scales: Tensor

    @classmethod
    def fit(cls, support: Features, shots: Shots) -> Self:
        means = [shots.mean(part) for part in parts(support)]
        centres = [mean.mean(dim=0) for mean in means]
        spread = torch.stack(
            [(mean - centre).square().sum() for mean, centre in zip(means, centres, strict=True)]
        )
        return cls(centres, (spread + 1e-12) / (spread.max() + 1e-12))

    def __call__(self, clips: Features) -> Tensor:
        """(B, the descriptors' total length)."""
        placed = zip(parts(clips), self.centres, self.scales, strict=True)
        return torch.cat([(part - centre) * scale for part, centre, scale in placed], dim=1)


class Ridge(Head):
    """Regresses one-hot labels in the support's `Space`. A descriptor is (B, D), or (B, T, D) over frames.

    `penalty` is relative to the support's mean squared length. `scale` turns the fit into calibrated logits.
    """

    calibrated = True

    def __init__(self, penalty: float = 0.03, scale: float = 10) -> None:
        super().__init__()
        if penalty <= 0 or scale <= 0:
            raise ValueError(f"penalty and scale must be above 0, got {penalty} and {scale}")
        self.penalty, self.scale = penalty, scale

    def encode(self, features: Features) -> Features:
        return apply(lambda part: pool_frames(part) if part.ndim == 3 else part, features)

    def compare(self, support: Features, support_labels: Tensor, query: Features) -> Tensor:
        device = parts(support)[0].device
        space = Space.fit(support, Shots(support_labels, device))
        known = space(support)
        kernel = known @ known.T
        ridge = (self.penalty * kernel.diagonal().mean() + 1e-12) * torch.eye(len(kernel), device=device)
        targets = F.one_hot(support_labels).to(kernel)
        coefficients, _ = torch.linalg.solve_ex(kernel + ridge, targets - 1 / targets.shape[1])
        return self.scale * (space(query) @ known.T) @ coefficients
