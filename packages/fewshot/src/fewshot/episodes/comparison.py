"""Whether one model beats another, on the same episodes. It needs no torch.

More episodes shrink `Evaluation.ci95` towards 0, but they only draw the same few classes again, for one
training run. The interval here is for other classes of the same kind, and other seeds.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from scipy.special import stdtrit

if TYPE_CHECKING:
    from fewshot.episodes.evaluation import Evaluation

Run: TypeAlias = "Evaluation | np.ndarray | Sequence[Sequence[int]]"


@dataclass(frozen=True)
class Difference:
    """One model's accuracy less another's, in points, with its 95% interval from `low` to `high`."""

    mean: float
    low: float
    high: float
    classes: int
    seeds: tuple[int, int]  # of each model. With one, the interval can't allow for that model's training

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0


def paired_difference(model: Sequence[Run], baseline: Sequence[Run]) -> Difference:
    """How much better `model` is than `baseline`. Each is a list with a run for each training seed.

    A run is an `Evaluation`, or its `confusion`. All are of the same episodes, of 3 classes or more.

    The variance has a part for the classes, and one for each model's seeds. The interval is Student's, with
    Satterthwaite's degrees of freedom.
    """
    if not len(model) or not len(baseline):
        raise ValueError(f"each model needs at least one run, got {len(model)} and {len(baseline)}")
    confusions = _confusions([*model, *baseline])
    classes = confusions.shape[1]
    accuracy = 100 * confusions.trace(axis1=1, axis2=2) / confusions[0].sum()
    first, second = slice(len(model)), slice(len(model), None)
    errors = _avoidable_errors(confusions)
    # Each term is a variance of the mean difference, and its degrees of freedom.
    terms = [(_variance_over_classes(errors[second].mean(axis=0) - errors[first].mean(axis=0)), classes - 1)]
    for runs in (accuracy[first], accuracy[second]):
        if len(runs) > 1:
            terms.append((runs.var(ddof=1) / len(runs), len(runs) - 1))
    variances, freedoms = np.transpose(terms)
    total, half = variances.sum(), 0.0
    if total > 0:
        half = float(stdtrit(total**2 / (variances**2 / freedoms).sum(), 0.975) * np.sqrt(total))
    mean = float(accuracy[first].mean() - accuracy[second].mean())
    return Difference(mean, mean - half, mean + half, classes, (len(model), len(baseline)))


def _confusions(runs: Sequence[Run]) -> np.ndarray:
    """(runs, classes, classes), of the classes that were drawn."""
    matrices = [np.asarray(getattr(run, "confusion", run), float) for run in runs]
    if any(matrix.ndim != 2 or len(matrix) != matrix.shape[1] for matrix in matrices):
        raise ValueError("each run must be an Evaluation, or a square matrix of confusions")
    asked = [matrix.sum(axis=1) for matrix in matrices]
    drawn = [
        asked,
        *([getattr(run, role) for run in runs if hasattr(run, role)] for role in ("support", "query")),
    ]
    if not all(np.array_equal(one, each[0]) for each in drawn for one in each):
        raise ValueError("the runs must be of the same episodes: the same clips, way, shot, seed and number")
    (kept,) = asked[0].nonzero()
    if len(kept) < 3:
        raise ValueError(f"an interval over classes needs at least 3 of them, got {len(kept)}")
    return np.stack(matrices)[:, kept[:, None], kept]


def _avoidable_errors(confusions: np.ndarray) -> np.ndarray:
    """Each class's error rate in percent, shared out among the wrong answers by how much each is to blame.

    Without one wrong answer, the queries that chose it would be right only about as often as their class's
    others are (Luce's choice axiom). So that share of an error is its answer's; the rest is spread evenly.
    """
    shares = confusions / confusions.sum(axis=2, keepdims=True)
    right = shares.diagonal(axis1=1, axis2=2)[..., None]
    classes = shares.shape[1]
    return 100 * (right * shares + (1 - right) ** 2 / (classes - 1)) * (1 - np.eye(classes))


def _variance_over_classes(gains: np.ndarray) -> float:
    """The variance, over draws of classes, of the mean row total of `gains` (true class, wrong answer).

    An error involves two classes, so classes aren't independent. This is the jackknife's estimate, where each
    class is left out in turn both as the truth and as a wrong answer.
    """
    classes = len(gains)
    without = (gains.sum() - gains.sum(axis=0) - gains.sum(axis=1)) / (classes - 2)
    return float((classes - 1) * without.var())
