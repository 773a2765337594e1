"""The usual statistics of agreement between two raters, each with its 95% confidence interval."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats
from sklearn.metrics import cohen_kappa_score

FEWEST_VIDEOS = 5  # resampling fewer says nothing of how another set of videos would come out
_RESAMPLES = 2000
_Z = 1.96  # the standard deviations around the mean that hold 95% of a normal distribution


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% confidence interval, whose ends are None if there is too little to go on."""

    value: float
    low: float | None = None
    high: float | None = None

    def text(self, digits: int = 2) -> str:
        """As for a table: "0.82 (0.75 to 0.88)"."""
        value, low, high = (
            f"{round(one or 0, digits) + 0.0:.{digits}f}" for one in (self.value, self.low, self.high)
        )
        return value if self.low is None else f"{value} ({low} to {high})"


@dataclass(frozen=True)
class Differences:
    """Bland and Altman's (1986) description of `n` differences between two measurements of the same things.

    Attributes:
        bias: their mean.
        sd: their standard deviation. It and the limits are None for a single difference.
        lower, upper: the limits of agreement, between which 95% of such differences are expected.
    """

    n: int
    bias: Estimate
    sd: float | None = None
    lower: Estimate | None = None
    upper: Estimate | None = None


def describe_differences(differences: ArrayLike) -> Differences | None:
    """The bias and the limits of agreement, with intervals from Student's t. None if there are none."""
    values = np.asarray(differences, float)
    if (n := len(values)) < 2:
        return Differences(1, Estimate(float(values[0]))) if n else None
    mean, sd = float(values.mean()), float(values.std(ddof=1))
    reach = float(stats.t.ppf(0.975, n - 1)) * sd / math.sqrt(n)

    def around(value: float, reach: float) -> Estimate:
        return Estimate(value, value - reach, value + reach)

    # A limit's standard error is about the square root of 3 times the mean's.
    lower, upper = (around(mean + side * _Z * sd, math.sqrt(3) * reach) for side in (-1, 1))
    return Differences(n, around(mean, reach), sd, lower, upper)


def intraclass_correlation(ratings: ArrayLike) -> Estimate | None:
    """ICC(2,1) of Shrout and Fleiss (1979), for (n subjects, k raters): absolute agreement of single ratings.

    The interval is McGraw and Wong's (1996). None for fewer than 3 subjects, or if no rating differs.
    """
    table = np.asarray(ratings, float)
    n, k = table.shape
    if n < 3 or np.ptp(table) == 0:
        return None
    subjects, raters = k * table.mean(1).var(ddof=1), n * table.mean(0).var(ddof=1)  # mean squares
    residuals = table - table.mean(1, keepdims=True) - table.mean(0) + table.mean()
    error = (residuals**2).sum() / ((n - 1) * (k - 1))
    icc = float((subjects - error) / (subjects + (k - 1) * error + k * (raters - error) / n))
    if icc > 1 - 1e-12:
        return Estimate(1.0, 1.0, 1.0)
    a = k * icc / (n * (1 - icc))
    by_raters, by_error = a * raters, (1 + (n - 1) * a) * error
    if not (spread := by_raters**2 / (k - 1) + by_error**2 / ((n - 1) * (k - 1))):
        return Estimate(icc)
    freedom = (by_raters + by_error) ** 2 / spread  # Satterthwaite's
    below, above = stats.f.ppf(0.975, n - 1, freedom), stats.f.ppf(0.975, freedom, n - 1)
    rest = k * raters + (k * n - k - n) * error
    with np.errstate(all="ignore"):
        low = n * (subjects - below * error) / (below * rest + n * subjects)
        high = n * (above * subjects - error) / (rest + n * above * subjects)
    return Estimate(icc, float(low), float(high)) if np.isfinite([low, high]).all() else Estimate(icc)


def kappa(confusion: NDArray[np.int64]) -> Estimate | None:
    """Cohen's kappa, from rows of (video, one rater's category, the other's, how many ticks).

    Neighbouring ticks are far from independent, so the interval comes from resampling whole videos. None if
    both raters give one and the same category throughout.
    """
    video, first, second, ticks = confusion[confusion[:, 3] > 0].T
    categories, (first, second) = (
        (found := np.unique([first, second], return_inverse=True))[0],
        found[1].reshape(2, -1),
    )
    if len(categories) < 2:
        return None
    value = float(cohen_kappa_score(first, second, sample_weight=ticks))
    videos, video = np.unique(video, return_inverse=True)
    if len(videos) < FEWEST_VIDEOS:
        return Estimate(value)
    agreed = np.bincount(video, ticks * (first == second))
    margins = np.zeros((2, len(videos), len(categories)))
    for side, category in enumerate((first, second)):
        np.add.at(margins[side], (video, category), ticks)
    draws = np.random.default_rng(0).multinomial(
        len(videos), np.full(len(videos), 1 / len(videos)), _RESAMPLES
    )
    ours, theirs = draws @ margins  # (resamples, categories) each
    observed, by_chance = draws @ agreed / ours.sum(1), (ours * theirs).sum(1) / ours.sum(1) ** 2
    defined = by_chance < 1 - 1e-12
    low, high = np.percentile((observed - by_chance)[defined] / (1 - by_chance[defined]), [2.5, 97.5])
    return Estimate(value, float(low), float(high))
