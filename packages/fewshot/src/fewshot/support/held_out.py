"""Leave-one-source-out logits: how a support set scores each of its own clips without that clip's source.

Axes: S support clips, N classes, G sources. A class gets -inf where the source holds all of its clips.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from fewshot.features import Features, map_clips, take
from fewshot.heads.base import Head
from fewshot.heads.ridge import Ridge

# The support, its labels, the queries, and which classes those labels stand for -> logits on the CPU.
Comparison = Callable[[Any, Tensor, Any, Tensor], Tensor]

_MOST_FOLDS = 100  # a head without a closed form is run once for each fold


def held_out_by_folds(compare: Comparison, encoded: Features, labels: Tensor, sources: Tensor) -> Tensor:
    """(S, N) for any way to `compare`. Over 100 sources are left out in 100 sets."""
    logits = torch.full((len(labels), int(labels.max()) + 1), -math.inf)
    folds = sources % _MOST_FOLDS
    for fold in folds.unique():
        out, kept = torch.where(folds == fold)[0], torch.where(folds != fold)[0]
        present, renumbered = labels[kept].unique(return_inverse=True)
        if len(present) > 1:
            logits[out[:, None], present] = compare(
                take(encoded, kept), renumbered, take(encoded, out), present
            )
    return logits


def compare_in_chunks(
    head: Head, support: Features, labels: Tensor, queries: Features, names: Tensor | None
) -> Tensor:
    """The head's logits (Q, N) on the CPU, in memory that doesn't grow with the number of queries."""
    logits = map_clips(lambda chunk: head.compare_encoded(support, labels, chunk, names), queries, chunk=32)
    assert isinstance(logits, Tensor)
    return logits.float().cpu()


def solve_and_hold_out(head: Ridge, gram: Tensor, labels: Tensor, sources: Tensor) -> tuple[Tensor, Tensor]:
    """The support's dot products (S, S) -> its coefficients and held-out logits, (S, N) each.

    It works on the CPU, since not every accelerator has float64.
    """
    penalty, system = float(head.penalty_for(gram)), gram.cpu().to(torch.float64, copy=True)
    system.diagonal().add_(penalty)
    inverse = torch.linalg.inv(system)
    coefficients = (inverse @ head.targets(labels).double()).to(gram.dtype).to(gram.device)
    outputs = _held_out_outputs(inverse, labels, sources, penalty).float()
    return coefficients, head.scale_for(_kept(labels, sources))[sources] * outputs


def _kept(labels: Tensor, sources: Tensor) -> Tensor:
    """(G, N): the number of each class's clips outside each source."""
    onehot = F.one_hot(labels)
    return onehot.sum(dim=0) - onehot.new_zeros(int(sources.max()) + 1, onehot.shape[1]).index_add(
        0, sources, onehot
    )


def _held_out_outputs(inverse: Tensor, labels: Tensor, sources: Tensor, penalty: float) -> Tensor:
    """The ridge regression's outputs (S, N), as a refit without each source gives them, from one inverse.

    `inverse` is that of A, the support's dot products plus `penalty` on the diagonal. Each refit keeps the
    descriptors' scales and the penalty, but has its own centre: the whole support's centre holds the clips
    left out, and with more dimensions than clips that alone gives their labels away.

    With Y the one-hot labels of the clips kept and v = 1 / (classes * each class's clips), centring is the
    same as a free intercept b under which the outputs, weighed by Y v, sum to zero. The coefficients are
    then A^-1 Y (I - 1 b - penalty v s), and two linear equations for each class give b and s.
    """
    onehot = F.one_hot(labels).to(inverse)
    plain = inverse @ onehot  # the coefficients without an intercept

    # Block inversion: leaving rows g out leaves them the residuals inverse[g, g]^-1 plain[g].
    residuals = torch.empty_like(plain)
    sizes = sources.bincount()
    order = sources.argsort(stable=True)
    for size in sizes.unique().tolist():
        rows = order[sizes[sources[order]] == size].view(-1, size)
        residuals[rows] = torch.linalg.solve(inverse[rows[:, :, None], rows[:, None]], plain[rows])

    def by_source(values: Tensor) -> Tensor:
        return values.new_zeros(len(sizes), values.shape[1]).index_add(0, sources, values)

    def times_moments(vectors: Tensor) -> Tensor:
        """(G, N) -> (G, N): each source's vector times Y^T A^-1 Y of the clips outside that source."""
        removed = plain * dot(residuals, vectors[sources])
        return vectors @ (onehot.T @ plain) - by_source(removed)

    def dot(left: Tensor, right: Tensor) -> Tensor:
        return (left * right).sum(dim=1, keepdim=True)

    kept = _kept(labels, sources).to(inverse)
    present = (kept > 0).to(inverse)
    classes = present.sum(dim=1, keepdim=True)
    v = present / (classes * kept).clamp(min=1)
    m1, mv = times_moments(present), times_moments(v)
    # [p q; q r] [b; penalty s] = [m1; mv], for all classes at once.
    p, q, r = dot(m1, present), dot(m1, v), dot(mv, v) - dot(v * kept, v) / penalty
    intercept, shift = (r * m1 - q * mv) / (p * r - q * q), (p * mv - q * m1) / (p * r - q * q)

    fit = onehot - residuals
    outputs = fit + (1 - fit.sum(dim=1, keepdim=True)) * intercept[sources]
    outputs = outputs - dot(fit, v[sources]) * shift[sources] - 1 / classes[sources]
    return outputs.masked_fill(((kept == 0) | (classes < 2))[sources], -math.inf)
