"""What a step sees of the time around it: a few weighted means of its neighbours, called taps."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

# Each tap's offset, Gaussian width and weight. The first two are in units of the usual event's length.
TAPS = ((0.0, 0.07, 1.0), (-0.2, 0.1, 0.8), (0.2, 0.1, 0.8), (-0.55, 0.2, 0.6), (0.55, 0.2, 0.6))
SHORTEST, LONGEST = 0.8, 4.5  # seconds that the usual event is taken to last, at least and at most
STRETCH = 1.25  # how much slower or faster than its examples an action may well be
_LEAST_STEPS = 4  # in it, so that windows, whose steps are long, still see their neighbours
_BLOCK = 64  # steps that one matrix product filters


def usual_steps(lengths: Sequence[float], step: float) -> float:
    """The length of event that the taps should suit, from each class's usual length. Both are in steps."""
    usual = min(float(np.median(lengths)), 1.5 * min(lengths))  # brief classes must not be swamped
    return max(float(np.clip(usual, SHORTEST / step, LONGEST / step)), _LEAST_STEPS)


def tap_filters(usual: float) -> Tensor:
    """(taps, 2 reach + 1): the weight of each neighbour, from `reach` steps before to as many after."""
    offsets, widths, weights = torch.tensor(TAPS).T[..., None]
    reach = int(((offsets.abs() + 2.5 * widths) * usual).max().ceil())
    distances = (torch.arange(-reach, reach + 1) - offsets * usual) / (widths * usual).clamp(min=0.3)
    return weights * F.normalize(torch.exp(-(distances**2) / 2) * (distances.abs() <= 3), p=1, dim=1)


def reach_of(filters: Tensor) -> int:
    """How many steps before and after a step its taps see."""
    return filters.shape[1] // 2


def tapped(rows: Tensor, filters: Tensor) -> Tensor:
    """(steps, D) -> (steps, taps, D). The first and last rows stand for the time beyond them."""
    banded = _banded(filters).transpose(0, 1).flatten(0, 1)  # (_BLOCK taps, neighbours)
    return (banded @ _blocks(rows, reach_of(filters))).view(-1, len(filters), rows.shape[1])[: len(rows)]


def varied(plain: Tensor, runs: Sequence[Tensor], usual: float) -> Tensor:
    """`plain`, the `tapped` runs end to end, with a third of the steps seeing the action slower, and a third
    faster. That stands in for the examples at other paces."""
    if STRETCH == 1:
        return plain
    mixed = plain.clone()
    for first, factor in enumerate((STRETCH, 1 / STRETCH)):
        filters = tap_filters(usual * factor)
        mixed[first::3] = torch.cat([tapped(rows, filters) for rows in runs])[first::3]
    return mixed


def summed_taps(scores: Tensor, filters: Tensor) -> Tensor:
    """(steps, taps, N) -> (steps, N): each tap's part of the scores through its filter, added up.

    Filters and regression are both linear, so filtering a few scores gives what filtering the features would.
    """
    banded = _banded(filters).permute(1, 2, 0).flatten(1)  # (_BLOCK, neighbours taps)
    return (banded @ _blocks(scores, reach_of(filters)).flatten(1, 2)).flatten(0, 1)[: len(scores)]


def _blocks(rows: Tensor, reach: int) -> Tensor:
    """Each block of steps with its neighbours: (steps, ...) -> (blocks, _BLOCK + 2 reach, ...)."""
    after = reach + -len(rows) % _BLOCK
    padded = torch.cat(
        [rows[:1].expand(reach, *rows.shape[1:]), rows, rows[-1:].expand(after, *rows.shape[1:])]
    )
    return padded.unfold(0, _BLOCK + 2 * reach, _BLOCK).movedim(-1, 1)


def _banded(filters: Tensor) -> Tensor:
    """(taps, _BLOCK, _BLOCK + 2 reach): the filters, moved on by a step in each row."""
    padded = F.pad(filters, (_BLOCK - 1, _BLOCK - 1))
    return padded.unfold(1, _BLOCK + filters.shape[1] - 1, 1).flip(1)
