"""The report's charts, as SVG. Their labels stay text, which the browser draws."""

import io
import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import wraps
from typing import Any, ParamSpec

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from runner.report.runs import Runs
from runner.terminal import printable

P = ParamSpec("P")

_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "fewmotion",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


def _svg(draw: Callable[P, Figure]) -> Callable[P, bytes]:
    """Makes a function that draws a figure return it as SVG, in the report's style."""

    @wraps(draw)
    def drawn(*args: P.args, **kwargs: P.kwargs) -> bytes:
        file = io.BytesIO()
        with mpl.rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            draw(*args, **kwargs).savefig(file, format="svg", bbox_inches="tight", metadata={"Date": None})
        return file.getvalue()

    return drawn


@_svg
def learning_curves(models: Sequence[Runs]) -> Figure:
    """Loss and validation accuracy, of models that all count in episodes or all in epochs."""
    figure = Figure(figsize=(9, 3))
    loss, accuracy = figure.subplots(1, 2)
    lines = {}
    for runs, (color, style) in zip(models, _pens(), strict=False):
        for log in (result.checkpoint.training for result in runs.results):
            positions = [point["position"] for point in log["curve"]]
            for axes, key in ((loss, "loss"), (accuracy, "accuracy")):
                (lines[runs.label],) = axes.plot(
                    positions, [point[key] for point in log["curve"]], style, color=color
                )
                axes.set_xlabel(f"{log['unit']}s")
                axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
            accuracy.plot(log["kept"]["position"], log["kept"]["accuracy"], "o", color=color)
    loss.set_ylabel("training loss")
    accuracy.set_ylabel("validation accuracy, %")
    _legend(accuracy, lines)
    return figure


@_svg
def accuracy_by_shots(models: Sequence[Runs]) -> Figure:
    """Test accuracy with its error bars: a panel for each protocol, and in it a line for each model."""
    protocols = list(dict.fromkeys(score.protocol for runs in models for score in runs.scores.values()))
    figure = Figure(figsize=(4.5 * len(protocols), 3))
    (panels,) = figure.subplots(1, len(protocols), sharey=True, squeeze=False)
    shots = sorted({score.shot or 0 for runs in models for score in runs.scores.values()})
    places = np.arange(len(models)) - (len(models) - 1) / 2  # side by side, so that no bar covers another
    shifts = places * min(0.02, 0.1 / len(models)) * max(1, shots[-1] - shots[0])
    lines = {}
    for axes, protocol in zip(panels, protocols, strict=True):
        for runs, (color, style), shift in zip(models, _pens(), shifts, strict=False):
            found = {s.shot: runs.accuracy(name) for name, s in runs.scores.items() if s.protocol == protocol}
            points = np.array([(shot, one.value, one.sd or one.ci95 or 0) for shot, one in found.items()])
            x, y, spread = points.reshape(-1, 3).T
            # There are no dots, since they would hide the short bars of many episodes.
            lines[runs.label] = axes.errorbar(x + shift, y, spread, fmt=style, color=color, lw=1, capsize=3)
        axes.set(title=protocol, xlabel="shots", xticks=shots)
    panels[0].set_ylabel("accuracy, %")
    _legend(panels[-1], lines)
    return figure


@_svg
def confusion(counts: np.ndarray, classes: Sequence[str]) -> Figure:
    """A confusion matrix, in percent of each row."""
    classes = list(map(printable, classes))
    shares = 100 * counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    side = min(max(2.6, 0.26 * len(classes)), 16)
    figure = Figure(figsize=(side, side))
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=100, interpolation="none")
    axes.set(xlabel="predicted", ylabel="true")
    axes.set_xticks(range(len(classes)), classes, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(classes)), classes)
    for row, column in np.argwhere(shares >= 2) if len(classes) <= 40 else []:
        share = shares[row, column]
        axes.text(column, row, f"{share:.0f}", ha="center", va="center", size=7, c="w" if share > 55 else "k")
    return figure


@_svg
def tsne_maps(maps: Mapping[str, Mapping[str, list[list[float]]]]) -> Figure:
    """A panel for each model, from its points by class."""
    columns = min(len(maps), 3)
    rows = math.ceil(len(maps) / columns)
    figure = Figure(figsize=(3.3 * columns, 3.2 * rows))
    for number, (model, classes) in enumerate(maps.items(), 1):
        axes = figure.add_subplot(rows, columns, number, title=model, xticks=[], yticks=[])
        dots = {
            label: axes.scatter([x for x, _ in points], [y for _, y in points], s=9, linewidths=0)
            for label, points in classes.items()
        }
        if number == columns:
            _legend(axes, dots)
    return figure


def _legend(axes: Axes, drawn: Mapping[str, Any]) -> None:
    """The names are given outright, since matplotlib would drop one that starts with an underscore."""
    names, columns = list(map(printable, drawn)), math.ceil(len(drawn) / 14)
    axes.legend(drawn.values(), names, loc="upper left", bbox_to_anchor=(1, 1), ncols=columns)


def _pens() -> Iterator[tuple[str, str]]:
    """Colours and line styles, one pair for each model."""
    while True:
        yield from ((f"C{color}", line) for line in ("-", "--", ":", "-.") for color in range(10))
