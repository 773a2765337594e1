"""An ethogram: each video's events as coloured bars, on one axis of time that all videos share."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from runner.annotations.intervals import Interval, inside
from runner.annotations.names import name_parts
from runner.annotations.overlaying import concurrent_labels
from runner.annotations.record import Record
from runner.annotations.unmarked import Unmarked
from runner.errors import UserError
from runner.summaries.coverage import Coverage, coverages
from runner.summaries.drawing import colours, saved_figure, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Box = list[tuple[float, float]]  # the corners of a bar

_MOST_NAMED_LANES = 24  # up to this many, each label of each video gets a lane with its name
_ROW, _LANE, _TALLEST = 0.13, 0.22, 16.0  # inches: a video's row at least, a named lane, and all rows at most
_UNITS = (("hours", 3600.0, 4 * 3600), ("minutes", 60.0, 600), ("seconds", 1.0, 0))  # used beyond these times
_GAP = 0.1  # of a row's height, above and below its bars
_STYLES: dict[str, dict[str, Any]] = {
    "watched": {"facecolor": "#ececec", "linewidth": 0},
    "unreadable": {"facecolor": "white", "edgecolor": "0.45", "hatch": "//////", "linewidth": 0},
    "checked": {"color": "black", "linewidth": 1.0},
}


def draw_ethogram(
    records: Iterable[Record],
    path: str | Path,
    *,
    labels: Sequence[str] | None = None,
    unmarked: Unmarked | None = None,
    overwrite: bool = False,
) -> None:
    """A row for each video and subject, in the format that the suffix of `path` says.

    Scored time is grey, and unreadable time hatched. Among guesses, the time that a person has checked is
    underlined. For `labels` and `unmarked`, see `summarize`.
    """
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    if not (rows := [one for record in records for one in coverages(record, unmarked)]):
        raise UserError("there are no videos to draw")
    labels = sorted({event.label for row in rows for event in row.events}) if labels is None else labels
    named = 0 < len(rows) * len(labels) <= _MOST_NAMED_LANES
    lanes = {label: lane for lane, label in enumerate(labels)} if named else _lanes(rows, labels)
    depth = max(lanes.values(), default=0) + 1
    row_height = (
        _LANE * (depth + 0.5) if named else min(max(_ROW, 0.07 * depth, 4 / len(rows)), 0.45 + 0.07 * depth)
    )
    height = min(len(rows) * row_height, _TALLEST)
    end = max(row.record.last_time for row in rows) or 1.0
    unit, seconds, _ = next(one for one in _UNITS if end > one[2])
    colour = colours(labels)
    with saved_figure(path, (10, height + 1.0 + 0.2 * (len(labels) // 5)), overwrite=overwrite) as figure:
        axes = figure.add_subplot(xlim=(0, end / seconds), ylim=(len(rows), 0), xlabel=f"time in {unit}")
        key = _draw_bars(axes, rows, lanes, colour, seconds)
        every = math.ceil(len(rows) * 0.11 / height)  # a name needs 0.11 inches
        axes.set_yticks(
            [n + 0.5 for n in range(0, len(rows), every)], _names(rows)[::every], fontsize=9 if named else 7
        )
        axes.tick_params(axis="y", length=0)
        axes.tick_params(axis="x", top=height > 6, labeltop=height > 6)
        axes.spines["left"].set_visible(False)
        if named:
            right = axes.secondary_yaxis("right")
            places = [
                n + _GAP + (1 - 2 * _GAP) * (lane + 0.5) / depth
                for n in range(len(rows))
                for lane in range(depth)
            ]
            right.set_yticks(places, [shortened(label) for label in labels] * len(rows), fontsize=8)
            right.tick_params(length=0)
            right.spines["right"].set_visible(False)
        else:
            key = {shortened(label): {"facecolor": colour[label]} for label in labels} | key
        if key:
            patches = [
                Line2D([], [], **style) if style is _STYLES["checked"] else Patch(**style)
                for style in key.values()
            ]
            # A legend leaves out names that start with an underscore.
            names = [f" {name}" if name.startswith("_") else name for name in key]
            figure.legend(
                patches,
                names,
                loc="outside upper center",
                ncols=min(len(key), 6 if max(map(len, key)) < 16 else 4),
                frameon=False,
            )


def _draw_bars(
    axes: "Axes", rows: Sequence[Coverage], lanes: dict[str, int], colour: dict[str, str], seconds: float
) -> dict[str, dict[str, Any]]:
    """Draw all rows. Returns the styles that need explaining, by their meaning."""
    from matplotlib.collections import PolyCollection

    depth, longest = max(lanes.values(), default=0) + 1, axes.get_xlim()[1] * seconds
    times: dict[str, list[Box]] = defaultdict(list)
    bars: dict[tuple[str, float], list[Box]] = defaultdict(
        list
    )  # by their label, and the width of their edge

    def box(span: Interval, top: float, bottom: float) -> Box:
        left, right = (time / seconds for time in span)
        return [(left, top), (right, top), (right, bottom), (left, bottom)]

    has_guesses = any(event.is_guess for row in rows for event in row.events)
    for number, row in enumerate(rows):
        top, bottom, end = number + _GAP, number + 1 - _GAP, row.record.last_time
        times["watched"] += [box(span, top, bottom) for span in inside(0, end, row.scored)]
        times["unreadable"] += [
            box(span, top, bottom) for span in inside(0, row.record.duration or longest, row.unreadable)
        ]
        times["checked"] += [box(span, bottom, bottom) for span in inside(0, end, row.checked) if has_guesses]
        for event in row.events:
            if (lane := lanes.get(event.label)) is not None:
                # An edge keeps the briefest event in sight, and a gap parts longer ones that touch.
                is_brief = event.end - event.start < longest / 200
                span = event.start, event.end - longest / 1000 * (not is_brief)
                first, last = (top + (bottom - top) * n / depth for n in (lane, lane + 1))
                bars[event.label, 1.2 if event.is_point else 0.4 * is_brief].append(box(span, first, last))
    for meaning, boxes in times.items():
        axes.add_collection(
            PolyCollection(boxes, **_STYLES[meaning], zorder=4 if meaning == "checked" else 1)
        )
    for (label, edge), boxes in bars.items():
        axes.add_collection(PolyCollection(boxes, color=colour[label], linewidth=edge, zorder=2 + edge))
    return {meaning: _STYLES[meaning] for meaning, boxes in times.items() if boxes}


def _lanes(rows: Sequence[Coverage], labels: Sequence[str]) -> dict[str, int]:
    """A lane for each label. Labels share one, unless they occur together."""
    together = {pair for row in rows for pair in concurrent_labels(row.events)}
    lanes: dict[str, int] = {}
    for label in labels:
        taken = {lane for other, lane in lanes.items() if frozenset((label, other)) in together}
        lanes[label] = min(set(range(len(taken) + 1)) - taken)
    return lanes


def _names(rows: Sequence[Coverage]) -> list[str]:
    """Each row's name: its video, with as many folders as it takes to tell them apart, and its subject."""
    paths = {row.record.video: name_parts(row.record.video) for row in rows}
    deepest = max(map(len, paths.values()))
    depth = next(
        (n for n in range(1, deepest) if len({one[-n:] for one in paths.values()}) == len(paths)), deepest
    )
    names = {video: shortened("/".join(parts[-depth:])) for video, parts in paths.items()}
    return [names[row.record.video] + f", {shortened(row.subject, 20)}" * bool(row.subject) for row in rows]
