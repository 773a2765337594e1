"""Reducing each descriptor to its principal components, and weighing it by what it says of the labels."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from fewshot.events.excerpts import MOTION, spread

# These were chosen by tuning/event_constants.py.
COMPONENTS = 32  # that are kept of each descriptor
APPEARANCE = 0.15  # the prior weight of a descriptor beside those of motion, which have 1
LEAST_WEIGHT = 0.03  # that any descriptor keeps, where the best has 1
STEEPNESS = 2  # the power of its alignment with the labels that a descriptor's weight is
_ALONE = 96  # components that are kept of a descriptor that stands alone
_SAMPLE, _ALIGNED = 1_000, 500  # steps that are enough to find the components, and to weigh the descriptors


@dataclass(frozen=True)
class Reduction:
    """Each descriptor's mean, (D,), and its components, (D, kept), scaled to a total variance of 1."""

    means: list[Tensor]
    components: list[Tensor]

    @classmethod
    def of(cls, descriptors: Sequence[Tensor]) -> Self:
        """From each descriptor's rows, (steps, D)."""
        rows = spread(range(len(descriptors[0])), _SAMPLE)
        samples = [part[rows].float() for part in descriptors]
        kept = max(COMPONENTS, _ALONE // len(samples))
        means = [part.mean(dim=0) for part in samples]
        return cls(means, [_components(part - mean, kept) for part, mean in zip(samples, means, strict=True)])

    @property
    def widths(self) -> list[int]:
        return [own.shape[1] for own in self.components]

    def __call__(self, descriptors: Sequence[Tensor]) -> Tensor:
        """(steps, all kept components)."""
        each = zip(descriptors, self.means, self.components, strict=True)
        return torch.cat([(part.float() - mean) @ own for part, mean, own in each], dim=1)

    def leading(self, count: int) -> tuple[Tensor, Tensor]:
        """The weights (D, descriptors `count`) and the bias that give each descriptor's first components."""
        weights = torch.block_diag(*(F.pad(own, (count - own.shape[1], 0)) for own in self.components))
        return weights, -torch.cat(self.means) @ weights

    def on_features(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Weights of the components (taps, kept, N) -> those of the features, and what the means add."""
        each = zip(self.components, weights.split(self.widths, dim=1), strict=True)
        expanded = torch.cat([own @ part for own, part in each], dim=1)
        return expanded, torch.cat(self.means) @ expanded


def prior_weights(names: Collection[str]) -> Tensor:
    """With a single example, how things look tells more of the moment than of the action."""
    has_motion = any(name.startswith(MOTION) for name in names)
    return torch.tensor([APPEARANCE if has_motion and not name.startswith(MOTION) else 1.0 for name in names])


def descriptor_weights(
    inputs: Tensor, widths: list[int], targets: Tensor, importance: Tensor, folds: Tensor
) -> Tensor:
    """A weight for each descriptor, by kernel-target alignment (Cristianini et al., 2001).

    That is how well its dot products tell whether two steps have one target. Only pairs from different folds
    count, so a descriptor of who acts, or where, earns little.

    Args:
        inputs: (steps, taps, components), of descriptors with `widths` components each.
        targets: (steps, N).
        importance, folds: (steps,).
    """
    rows = spread(range(len(inputs)), _ALIGNED)
    inputs, targets, importance, folds = (part[rows] for part in (inputs, targets, importance, folds))
    share = importance / importance.sum()
    labels = (targets - share @ targets) * share[:, None]
    agreement = labels @ labels.T * (folds[:, None] != folds)
    centred = ((part - part.mean(dim=0)).flatten(1) for part in inputs.split(widths, dim=2))
    kernels = (part @ part.T for part in centred)
    alignments = torch.stack([(k * agreement).sum() / (k.norm() + 1e-12) for k in kernels]).clamp(min=1e-20)
    return (alignments / alignments.max()) ** STEEPNESS + LEAST_WEIGHT


def _components(centred: Tensor, most: int) -> Tensor:
    """By the eigenvectors of whichever product of the rows is smaller."""
    is_wide = centred.shape[1] > len(centred)
    values, vectors = torch.linalg.eigh(centred @ centred.T if is_wide else centred.T @ centred)
    kept = max(min(most, int((values > 1e-6 * values[-1]).sum())), 1)
    values, vectors = values[-kept:].clamp(min=1e-8), vectors[:, -kept:]
    if is_wide:
        vectors = centred.T @ vectors / values.sqrt()
    return vectors / (values.sum() / len(centred)).sqrt().clamp(min=1e-4)
