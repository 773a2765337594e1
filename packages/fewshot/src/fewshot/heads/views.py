"""The ridge head's nearest-neighbour term: a mixture of similarity kernels, which are called views.

With one example a class, the support can't show whether facing direction is the class or a nuisance. So each
view weighs the descriptors in its own way, and the view in which the query is closest to an example decides.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class View:
    """A similarity kernel: one weighting of the descriptors, such as by appearance or by movement.

    Two clips' match, the kernel's logarithm, is `bias - sum(weight * (1 - cosine))` over the descriptors
    named in `weights`. The cosine's sign is ignored for descriptors in `unsigned`. Use that for a descriptor
    that mirroring negates, so that a clip matches the mirror image of another as well as the original.
    """

    weights: Mapping[str, float]
    bias: float = 0
    unsigned: Collection[str] = ()

    def __post_init__(self) -> None:
        if not self.weights or not -math.inf < self.bias < math.inf:
            raise ValueError(f"a view needs weights and a finite bias, got {self.weights} and {self.bias}")
        check_weights(self.weights)
        if stray := set(self.unsigned) - set(self.weights):
            raise ValueError(f"a view's unsigned descriptors need a weight in it: {', '.join(sorted(stray))}")


def check_weights(weights: Mapping[str, float]) -> None:
    """Raises ValueError unless every descriptor's weight is a finite number above 0."""
    for name, weight in dict(weights).items():
        if not 0 < weight < math.inf:
            raise ValueError(f"the weight of {name} must be a finite number above 0, got {weight}")


def match(views: Sequence[View], cosines: Mapping[str, Tensor]) -> Tensor:
    """Each descriptor's cosines of pairs of clips (...) -> the soft maximum (...) of their matches."""
    matches = []
    for view in views:
        distances = (
            weight * (1 - (cosines[name].abs() if name in view.unsigned else cosines[name]))
            for name, weight in view.weights.items()
        )
        matches.append(view.bias - torch.stack(list(distances)).sum(dim=0))
    return torch.stack(matches).logsumexp(dim=0)


def class_match(matches: Tensor, labels: Tensor, classes: int) -> tuple[Tensor, Tensor]:
    """Matches (..., S) with clips of `labels` (S,) -> each class's log mean exp, and its size (..., N).

    A match of -inf leaves that clip out, and a class with no clip left gets -inf.
    """
    index, shape = labels.expand_as(matches), (*matches.shape[:-1], classes)
    lowest = matches.new_full(shape, torch.finfo(matches.dtype).min)
    best = lowest.scatter_reduce(-1, index, matches.detach(), "amax")
    totals = matches.new_zeros(shape).scatter_add(-1, index, (matches - best.gather(-1, index)).exp())
    counts = matches.new_zeros(shape).scatter_add(-1, index, matches.isfinite().to(matches))
    return best + (totals / counts.clamp(min=1)).log(), counts
