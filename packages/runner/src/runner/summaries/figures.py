"""Bland-Altman plots: how far the found count and duration of each video are from the true ones."""

import math
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from runner.errors import UserError, counted
from runner.summaries.agreement import Agreement, BetweenVideos
from runner.summaries.drawing import colours, saved_figure, shortened
from runner.summaries.statistics import Differences, Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LABELS = 40
_LABELS_A_COLUMN = 5  # more are set side by side


def draw_bland_altman(agreement: Agreement, path: str | Path, *, overwrite: bool = False) -> None:
    """Two panels for each behaviour, with a dot for each video, the bias and the limits of agreement."""
    labels = agreement.labels
    if not 0 < len(labels) <= _MOST_LABELS:
        raise UserError(
            f"the plot takes 1 to {_MOST_LABELS} behaviours, and there are {len(labels)}; see --only"
        )
    across = 1 if len(labels) <= _LABELS_A_COLUMN else 2
    down, colour = math.ceil(len(labels) / across), colours(list(labels))
    with saved_figure(path, (8.4 * across, 0.5 + 2.7 * down), overwrite=overwrite) as figure:
        compared = f"{counted(agreement.videos, 'video')}, {agreement.seconds:,.0f} s"
        figure.suptitle(
            f"{compared}{_moments(agreement.kappa, agreement.onsets)}\nLines: the bias, with its 95%"
            " interval, and the limits of agreement"
        )
        cells = figure.subfigures(down, across, squeeze=False).ravel()
        for cell, (label, own) in zip(cells, labels.items(), strict=False):
            cell.suptitle(
                shortened(label, 30) + _moments(own.kappa, own.onsets),
                x=0.01,
                ha="left",
                fontweight="bold",
                fontsize=9,
            )
            for axes, unit, between in zip(
                cell.subplots(1, 2), ("count", "seconds"), (own.counts, own.seconds), strict=True
            ):
                if between:
                    _draw(axes, between, unit, colour[label])
                else:
                    axes.set_axis_off()


def _moments(kappa: Estimate | None, onsets: Differences | None) -> str:
    spread = f" ± {onsets.sd:.2f}" if onsets and onsets.sd is not None else ""
    parts = [
        f"kappa {kappa.text()}" if kappa else "",
        f"onsets {onsets.bias.value:+.2f}{spread} s" if onsets else "",
    ]
    return ": " * any(parts) + ", ".join(filter(None, parts))


def _draw(axes: "Axes", between: BetweenVideos, unit: str, colour: str) -> None:
    from matplotlib.ticker import MaxNLocator

    dots = Counter(
        ((true + found) / 2, round(found - true, 3))
        for true, found in zip(between.true, between.found, strict=True)
    )
    axes.axhline(0, color="0.75", linewidth=0.8)
    sizes = [20 * math.sqrt(videos) for videos in dots.values()]
    across, up = zip(*dots, strict=True)
    axes.scatter(across, up, s=sizes, color=colour, alpha=0.75, linewidths=0, zorder=3)
    for place, videos in dots.items():
        if videos > 1:  # counts often coincide
            axes.annotate(str(videos), place, (5, 4), textcoords="offset points", fontsize=7, color="0.3")
    if off := between.differences:
        if off.bias.low is not None and off.bias.high is not None:
            axes.axhspan(off.bias.low, off.bias.high, color="0.92", zorder=0)
        for line, style in ((off.bias, "-"), (off.lower, "--"), (off.upper, "--")):
            if line:
                axes.axhline(line.value, color="0.2", linestyle=style, linewidth=0.9)
        limits = (
            f", limits {off.lower.value:z.2f} to {off.upper.value:z.2f}" if off.lower and off.upper else ""
        )
        icc = f", ICC {between.icc.value:.2f}" if between.icc else ""
        axes.set_title(f"bias {off.bias.value:z.2f}{limits}{icc}", fontsize=8)
    axes.set(xlabel=f"mean of found and true, {unit}", ylabel=f"found − true, {unit}")  # noqa: RUF001
    axes.margins(0.1)
    if unit == "count":
        low, high = axes.get_ylim()
        axes.set_ylim(min(low, -1.2), max(high, 1.2))
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
