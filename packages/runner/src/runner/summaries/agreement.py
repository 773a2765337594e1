"""How well found events agree with a person's, in the terms that papers on behaviour report."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewshot.events.scores import Tally
from runner.annotations.record import Record
from runner.annotations.scoring import Scored, score_records
from runner.summaries.statistics import (
    Differences,
    Estimate,
    describe_differences,
    intraclass_correlation,
    kappa,
)

_TICKS_A_SECOND = 10


@dataclass(frozen=True)
class BetweenVideos:
    """How well one measure, such as the count, agrees from video to video. A subject counts as a video."""

    true: list[float]
    found: list[float]
    differences: Differences | None  # found less true
    icc: Estimate | None  # the intraclass correlation, ICC(2,1)


@dataclass(frozen=True)
class LabelAgreement:
    """The agreement on one behaviour. Point events have no `kappa` and no `seconds`."""

    kappa: Estimate | None  # of whether each tenth of a second shows it
    onsets: Differences | None  # of matched events, in seconds: above 0 is late
    counts: BetweenVideos
    seconds: BetweenVideos | None  # its total duration


@dataclass(frozen=True)
class Agreement:
    """The agreement on all behaviours together, and on each.

    Attributes:
        kappa: Cohen's, of the labels of each tenth of a second. Background is a category, and so is each
            combination of labels that occur together.
        onsets: of all matched events.
        f1: of events, in percent, at the intersection over union `overlap`.
        videos, seconds, events: how much was compared. The events are the true ones.
    """

    kappa: Estimate | None
    onsets: Differences | None
    labels: dict[str, LabelAgreement]
    f1: float | None
    overlap: float
    videos: int
    seconds: float
    events: int


def agreement(found: Iterable[Record], truth: Iterable[Record], **options: Any) -> Agreement:
    """The agreement of two sets of records. `options` are those of `score_records`."""
    return agreement_of(score_records(found, truth, **options))


def agreement_of(scored: Scored) -> Agreement:
    """The agreement in what `score` or `score_records` returned."""
    scores = scored.scores
    video_of = np.unique([video for video, _ in scored.recordings], return_inverse=True)[1]
    confusion = np.column_stack([video_of[scores.confusion[:, 0]], scores.confusion[:, 1:]])
    return Agreement(
        kappa(confusion),
        describe_differences([late for tally in scores.tallies.values() for late in tally.onsets]),
        {label: _of_label(tally, video_of) for label, tally in scores.tallies.items()},
        scores.overall.f1,
        scores.overlap,
        len(scored.videos),
        scores.seconds,
        scores.overall.true,
    )


def agreement_tables(compared: Agreement) -> list[tuple[str, Sequence[str], list[list[str]]]]:
    """The figures as text, for a terminal or a page: each table's title, header and rows."""
    moments = [(label, one.kappa, one.onsets) for label, one in compared.labels.items()]
    by_moment = [
        [
            label,
            _text(estimate),
            *([str(late.n), late.bias.text(), _number(late.sd)] if late else ["0", "-", "-"]),
        ]
        for label, estimate, late in [*moments, ("overall", compared.kappa, compared.onsets)]
    ]
    header: Sequence[str] = ("class", "Cohen's kappa", "onsets", "onset bias, s", "onset SD, s")
    tables: list[tuple[str, Sequence[str], list[list[str]]]] = [
        ("Agreement in time, with 95% intervals", header, by_moment)
    ]
    for measure, name in (("counts", "Counts"), ("seconds", "Total seconds")):
        rows = [
            [label, _text(between.icc), off.bias.text(), _limits(off)]
            for label, one in compared.labels.items()
            if (between := getattr(one, measure)) and (off := between.differences)
        ]
        header = ("class", "ICC(2,1)", "bias", "limits")
        tables += [(f"{name} between videos: found less true", header, rows)] * bool(rows)
    return tables


def _limits(off: Differences) -> str:
    return f"{off.lower.value:z.2f} to {off.upper.value:z.2f}" if off.lower and off.upper else "-"


def _of_label(tally: Tally, video_of: NDArray[np.int64]) -> LabelAgreement:
    recording, true, found = np.indices(tally.ticks.shape).reshape(3, -1)
    seconds = np.stack([tally.ticks[:, 1].sum(1), tally.ticks[:, :, 1].sum(1)], axis=1) / _TICKS_A_SECOND
    return LabelAgreement(
        kappa(np.column_stack([video_of[recording], true, found, tally.ticks.ravel()])),
        describe_differences(tally.onsets),
        _between(tally.counts.astype(float)),
        _between(seconds) if seconds.any() else None,
    )


def _between(table: NDArray[np.float64]) -> BetweenVideos:
    true, found = table.T
    return BetweenVideos(
        true.tolist(), found.tolist(), describe_differences(found - true), intraclass_correlation(table)
    )


def _text(estimate: Estimate | None) -> str:
    return estimate.text() if estimate else "-"


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"
