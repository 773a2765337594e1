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

from runner.evaluation.results import Result, Score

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
    @wraps(draw)
    def drawn(*args: P.args, **kwargs: P.kwargs) -> bytes:
        file = io.BytesIO()
        with mpl.rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            draw(*args, **kwargs).savefig(file, format="svg", bbox_inches="tight", metadata={"Date": None})
        return file.getvalue()

    return drawn


@_svg
def learning_curves(results: Sequence[Result]) -> Figure:
    """Of models that count in one unit. A dot marks the checkpoint that was kept."""
    figure = Figure(figsize=(9, 3))
    loss, accuracy = figure.subplots(1, 2)
    for result, (color, line) in zip(results, _pens(), strict=False):
        log = result.checkpoint.training
        positions = [point["position"] for point in log["curve"]]
        for axes, key in ((loss, "loss"), (accuracy, "accuracy")):
            axes.plot(
                positions, [point[key] for point in log["curve"]], line, color=color, label=result.model
            )
            axes.set_xlabel(f"{log['unit']}s")
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        accuracy.plot(log["kept"]["position"], log["kept"]["accuracy"], "o", color=color)
    loss.set_ylabel("training loss")
    accuracy.set_ylabel("validation accuracy, %")
    _legend(accuracy)
    return figure


@_svg
def accuracy_by_shots(results: Sequence[Result]) -> Figure:
    protocols = list(dict.fromkeys(score.protocol for result in results for score in result.results))
    figure = Figure(figsize=(4.5 * len(protocols), 3))
    (panels,) = figure.subplots(1, len(protocols), sharey=True, squeeze=False)
    for axes, protocol in zip(panels, protocols, strict=True):
        for result, (color, line) in zip(results, _pens(), strict=False):
            points = [(s.shot, s.accuracy, s.ci95) for s in result.results if s.protocol == protocol]
            axes.errorbar(*zip(*points, strict=True), fmt=f"o{line}", color=color, ms=4, label=result.model)
        axes.set(title=protocol, xlabel="shots")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    panels[0].set_ylabel("accuracy, %")
    _legend(panels[-1])
    return figure


@_svg
def confusion(score: Score, classes: Sequence[str]) -> Figure:
    counts = np.array(score.confusion)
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
    """A panel for each model."""
    columns = min(len(maps), 3)
    rows = math.ceil(len(maps) / columns)
    figure = Figure(figsize=(3.3 * columns, 3.2 * rows))
    for number, (model, classes) in enumerate(maps.items(), 1):
        axes = figure.add_subplot(rows, columns, number, title=model, xticks=[], yticks=[])
        for label, points in classes.items():
            x, y = np.transpose(points)
            axes.scatter(x, y, s=9, linewidths=0, label=label)
        if number == columns:
            _legend(axes)
    return figure


def _legend(axes: Axes) -> None:
    """Given outright, since matplotlib would drop a name that starts with an underscore."""
    lines = [line for line in axes.lines if line.get_marker() != "o"]
    drawn: Sequence[Any] = axes.containers or axes.collections or lines
    names = [str(one.get_label()) for one in drawn]
    axes.legend(drawn, names, loc="upper left", bbox_to_anchor=(1, 1), ncols=math.ceil(len(names) / 14))


def _pens() -> Iterator[tuple[str, str]]:
    while True:
        yield from ((f"C{color}", line) for line in ("-", "--", ":", "-.") for color in range(10))
