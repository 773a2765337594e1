"""Refusing a head or a backbone whose answer for one clip depends on the other clips of its batch.

Datasets list their clips class by class, so a clip's neighbours give its label away. A GRU without
`batch_first=True` runs along the clips in place of their frames, and scores 74% on pure noise.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from fewshot.episodes.batches import Batching, score_in_batches
from fewshot.episodes.encoded import EncodedClips
from fewshot.features import AnyFeatures, Features, as_features, count, parts, take
from fewshot.heads.base import Head, inference

_TRIAL_CLIPS = 4
_TOLERANCE = 1e-3  # of how much the results differ between clips; rounding in float32 is far below it
_ROUNDING = 100  # machine epsilons of a result's size, which decides where all clips give nearly the same
_CAUSES = (
    "Look for a recurrent or attention layer without batch_first=True, a mean, softmax or position code "
    "along the first axis, or BatchNorm without running statistics"
)


class LeakError(ValueError):
    """The result for a clip depends on other clips, so an accuracy measured with it would be wrong."""


def check_independent(
    function: Callable[[Any], Any], clips: Features, *, name: str, tolerance: float = _TOLERANCE
) -> None:
    """Raises `LeakError` unless `function` treats each clip of a batch on its own.

    Args:
        function: Maps a batch to a tensor, or a dict of tensors, with a row for each clip.
        clips: Two or more different clips or features. Four are tried.
        name: What the message calls the function.
        tolerance: The change that is taken for rounding, as a share of how much the clips' results differ.
    """
    sample = _spread_sample(clips)
    size = count(sample)
    trials = [*_with_other_neighbours(size), torch.arange(size).roll(1)]
    with torch.no_grad():
        if _changes(lambda rows: function(take(sample, rows)), size, trials, tolerance):
            raise LeakError(
                f"{name} gives a clip a result that depends on the other clips of its batch, or on its place "
                f"among them. Clips come in class order, so that leaks their labels. {_CAUSES}"
            )


def check_head(head: Head, features: AnyFeatures, names: Tensor | None = None) -> None:
    """Raises `LeakError` if `head` encodes a clip, or scores a query, differently beside other clips.

    `features` are those of some clips. A head that defines `compare_named` is given two of `names` (N, D).
    """
    sample, title = _spread_sample(as_features(features)), f"the head {type(head).__name__}"
    size = count(sample)
    if size < 2:
        return
    with inference(head):
        check_independent(head.encode, sample, name=f"`encode` of {title}")
        clips = EncodedClips(head.encode, sample, memory=float("inf"), folder=None)
        pair = torch.tensor([[0, size - 1]], device=clips.device)
        two_names = None if names is None else names[:2].to(clips.device)

        def logits(queries: Tensor) -> Tensor:
            episode = (pair.clamp(max=1), pair[..., None], queries[None].to(clips.device))
            return score_in_batches(head.compare_episodes, Batching(), clips, episode, names=two_names)[0]

        # A query's place is no leak, since episodes shuffle their queries.
        if _changes(logits, size, _with_other_neighbours(size), _TOLERANCE):
            raise LeakError(
                f"{title} gives a query logits that depend on the other queries. Each must be scored from "
                f"the support alone; to learn from unlabelled clips, see `WithUnlabelled`. {_CAUSES}"
            )


def _spread_sample(clips: Features) -> Features:
    """A few clips from the first to the last, since neighbours may be nearly the same."""
    return take(clips, torch.linspace(0, count(clips) - 1, min(_TRIAL_CLIPS, count(clips))).long())


def _with_other_neighbours(size: int) -> list[Tensor]:
    """Batches in which every other clip keeps its place, and stands in for its neighbours: [0, 0, 2, 2]."""
    rows = torch.arange(size)
    return [rows - rows % 2, (rows | 1).clamp(max=size - 1)]


def _changes(run: Callable[[Tensor], Any], size: int, trials: list[Tensor], tolerance: float) -> bool:
    """Whether `run`, which takes the indices of a batch's clips, gives a clip another result in a trial."""
    rows = torch.arange(size)
    first, again = (parts(run(rows)) for _ in range(2))
    for trial in trials:
        # A trial that only reorders the clips is compared whole. In the others, only clips that stayed count.
        compared = rows if len(trial.unique()) == size else rows[trial == rows]
        for expected, repeated, found in zip(first, again, parts(run(trial)), strict=True):
            if len(expected) != size:
                raise LeakError(f"a batch of {size} clips gave {len(expected)} rows; each clip needs its own")
            if _size(found[compared].float() - expected[trial[compared]].float()) > _noise(
                expected, repeated, tolerance
            ):
                return True
    return False


def _noise(result: Tensor, repeated: Tensor, tolerance: float) -> float:
    """The largest change that proves nothing: from rounding, or from a function that draws random numbers."""
    epsilon = torch.finfo(result.dtype).eps if result.is_floating_point() else 0
    rounding = min(_ROUNDING * epsilon, 0.02) * _size(result)
    result = result.float()
    return tolerance * _size(result - result.mean(dim=0)) + rounding + 5 * _size(result - repeated.float())


def _size(values: Tensor) -> float:
    """The root mean square of the finite values."""
    return float(values.float().nan_to_num(0, 0, 0).square().mean().sqrt())
