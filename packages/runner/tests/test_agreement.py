"""The statistics of agreement, against published examples and other libraries."""

import json
from dataclasses import astuple
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import cohen_kappa_score

from runner.annotations import Event, Record, Watched, write_records
from runner.summaries.agreement import agreement
from runner.summaries.statistics import describe_differences, intraclass_correlation, kappa


def test_bland_and_altmans_peak_flow_meters():
    """Lancet 1986; 327: 307. The paper rounds, and takes 2 standard deviations for 1.96."""
    large = [494, 395, 516, 434, 476, 557, 413, 442, 650, 433, 417, 656, 267, 478, 178, 423, 427]
    mini = [512, 430, 520, 428, 500, 600, 364, 380, 658, 445, 432, 626, 260, 477, 259, 350, 451]
    found = describe_differences(np.subtract(large, mini))
    assert (*astuple(found.bias), found.sd) == pytest.approx((-2.1, -22.0, 17.8, 38.8), abs=0.06)
    assert astuple(found.bias)[1:] == pytest.approx(tuple(stats.ttest_rel(large, mini).confidence_interval()))
    wider = 0.04 * found.sd
    assert np.subtract(astuple(found.lower), wider) == pytest.approx((-79.7, -114.3, -45.1), abs=0.2)
    assert np.add(astuple(found.upper), wider) == pytest.approx((75.5, 40.9, 110.1), abs=0.2)


def test_shrout_and_fleisss_six_targets():
    """Psychological Bulletin 1979; 86: 420, tables 2 and 4. The interval is that of R's psych::ICC."""
    ratings = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
    assert astuple(intraclass_correlation(ratings)) == pytest.approx((0.290, 0.019, 0.761), abs=0.001)


def test_too_little_or_no_variation_gives_no_figure_rather_than_nan():
    assert intraclass_correlation([[1, 1], [2, 2]]) is intraclass_correlation([[3, 3]] * 5) is None
    assert astuple(intraclass_correlation([[1, 1], [2, 2], [5, 5]])) == (1, 1, 1)
    for table in ([[0, 1]] * 4, [[0, 0], [0, 0], [0, 3]], [[1, 0], [0, 1], [1, 0]], [[2, 0], [0, 2], [1, 1]]):
        assert np.isfinite([one for one in astuple(intraclass_correlation(table)) if one is not None]).all()
    assert (describe_differences([]), describe_differences([2]).sd, kappa(np.array([[0, 0, 0, 9]]))) == (
        None,
        None,
        None,
    )


def test_kappa_of_a_two_by_two_table():
    """Agreement is 35/50 and chance agreement 1/2, so kappa is 0.4. One video gives no interval."""
    table = np.array([[0, 1, 1, 20], [0, 1, 0, 5], [0, 0, 1, 10], [0, 0, 0, 15]])
    assert astuple(kappa(table)) == (pytest.approx(0.4), None, None)


def test_kappas_interval_is_scipys_bootstrap_over_videos():
    tables = np.random.default_rng(1).integers(1, 60, (12, 4)) * [9, 1, 1, 3]

    def pooled(videos):
        (a, b, c, d) = tables[videos.astype(int)].sum(0)
        return 2 * (a * d - b * c) / ((a + b) * (b + d) + (a + c) * (c + d))

    theirs = stats.bootstrap(
        [np.arange(12)], pooled, n_resamples=3000, method="percentile", vectorized=False, random_state=0
    )
    ours = kappa(
        np.array([[video, cell // 2, cell % 2, ticks] for (video, cell), ticks in np.ndenumerate(tables)])
    )
    assert astuple(ours) == pytest.approx((pooled(np.arange(12)), *theirs.confidence_interval), abs=0.012)


def study():
    """Six videos of 100 s. The model is 0.3 s late, and misses the last bout of every other video."""
    truth, found = [], []
    for number in range(6):
        name = f"{number}.mp4"
        bouts = [(10 * n, 10 * n + 2 + n, "ab"[n % 2]) for n in range(number + 2)] + [
            (11, 12, "a"),
            (95, 95, "peck"),
        ]
        seen = bouts[: number + 2 - number % 2] + bouts[-2:]
        truth.append(Record(name, [Event(name, *bout) for bout in bouts], [Watched()], duration=100))
        found.append(
            Record(
                name,
                [Event(name, start + 0.3, end + 0.3, label, origin="model") for start, end, label in seen],
            )
        )
    return found, truth


def ticks(records, labels):
    middles = np.arange(1000) / 10 + 0.05
    return [
        "".join(
            sorted(
                {one.label for one in record.events if one.label in labels and one.start <= time < one.end}
            )
        )
        for record in records
        for time in middles
    ]


def test_agreement_equals_that_of_the_labels_of_each_tick():
    found, truth = study()
    compared = agreement(found, truth)
    assert compared.kappa.value == pytest.approx(cohen_kappa_score(ticks(found, "ab"), ticks(truth, "ab")))
    own = compared.labels["a"]
    assert own.kappa.value == pytest.approx(cohen_kappa_score(ticks(found, "a"), ticks(truth, "a")))
    assert own.kappa.low < own.kappa.value < own.kappa.high
    assert (own.counts.true, own.counts.found) == ([2, 3, 3, 4, 4, 5], [2, 2, 3, 3, 4, 4])
    assert (own.seconds.true[:2], own.seconds.found[:2], own.counts.differences.bias.value) == (
        [3, 7],
        [3, 3],
        -0.5,
    )
    assert (compared.onsets.bias.value, compared.onsets.sd) == pytest.approx((0.3, 0))
    peck = compared.labels["peck"]
    assert (peck.kappa, peck.seconds, peck.onsets.n) == (None, None, 6)


def test_score_prints_and_draws_the_agreement(cli):
    for records, name in zip(study(), ("events.csv", "truth.csv"), strict=True):
        write_records(records, name)
    assert "0.30 (0.30 to 0.30)" in cli("score", "events.csv", "truth.csv", "--agreement").out
    result = json.loads(
        cli("score", "events.csv", "truth.csv", "--only", "a", "--picture", "plot.svg", "--json").out
    )
    assert result["agreement"]["labels"]["a"]["counts"]["differences"]["bias"]["value"] == -0.5
    assert "bias -0.50, limits -1.57 to 0.57" in Path("plot.svg").read_text(encoding="utf-8")
