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
_SCORED, _PALE = "#ececec", 0.5


def draw_ethogram(
    records: Iterable[Record],
    path: str | Path,
    *,
    labels: Sequence[str] | None = None,
    unmarked: Unmarked | None = None,
    overwrite: bool = False,
) -> None:
    """A row for each video and subject, in the format that the suffix of `path` says.

    Scored time is grey, and unreadable time hatched. Where there are both, guesses are paler than people's
    marks. For `labels` and `unmarked`, see `summarize`.
    """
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
    end = max(row.last_time for row in rows) or 1.0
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
                n + 0.08 + 0.84 * (lane + 0.5) / depth for n in range(len(rows)) for lane in range(depth)
            ]
            right.set_yticks(places, [shortened(label) for label in labels] * len(rows), fontsize=8)
            right.tick_params(length=0)
            right.spines["right"].set_visible(False)
        else:
            key = {shortened(label): {"facecolor": colour[label]} for label in labels} | key
        if key:
            patches = [Patch(**style) for style in key.values()]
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

    depth = max(lanes.values(), default=0) + 1
    bars: dict[tuple[str, bool, bool], list[Box]] = defaultdict(list)
    scored: list[Box] = []
    unreadable: list[Box] = []

    def box(span: Interval, row: int, first: int = 0, last: int = depth) -> Box:
        left, right = (time / seconds for time in span)
        top, bottom = (row + 0.08 + 0.84 * lane / depth for lane in (first, last))
        return [(left, top), (right, top), (right, bottom), (left, bottom)]

    longest = axes.get_xlim()[1] * seconds
    for number, row in enumerate(rows):
        scored += [box(span, number) for span in inside(0, row.last_time, row.scored)]
        unreadable += [
            box(span, number) for span in inside(0, row.record.duration or longest, row.unreadable)
        ]
        for event in row.events:
            if (lane := lanes.get(event.label)) is not None:
                bars[event.label, event.is_guess, event.is_point].append(
                    box((event.start, event.end), number, lane, lane + 1)
                )
    hatched: dict[str, Any] = {"facecolor": "white", "edgecolor": "0.45", "hatch": "//////", "linewidth": 0}
    axes.add_collection(PolyCollection(scored, facecolor=_SCORED, linewidth=0))
    axes.add_collection(PolyCollection(unreadable, **hatched))
    is_mixed = len({is_guess for _, is_guess, _ in bars}) > 1
    for (label, is_guess, is_point), boxes in bars.items():
        shade = _paler(colour[label]) if is_guess and is_mixed else colour[label]
        # The edge keeps the briefest event in sight.
        axes.add_collection(
            PolyCollection(boxes, color=shade, linewidth=1.2 if is_point else 0.25, zorder=2 + is_point)
        )
    key: dict[str, dict[str, Any]] = {"watched": {"facecolor": _SCORED}}
    key |= (
        {"checked": {"facecolor": "#444444"}, "unreviewed": {"facecolor": _paler("#444444")}}
        if is_mixed
        else {}
    )
    return key | ({"unreadable": hatched} if unreadable else {})


def _paler(colour: str) -> str:
    return "#" + "".join(f"{round(255 - (255 - level) * _PALE):02x}" for level in bytes.fromhex(colour[1:]))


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
