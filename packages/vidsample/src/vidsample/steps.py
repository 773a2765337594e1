"""From frames that stay on screen for any length of time to steps of one length."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from vidsample.playback import Gap, Grid, Player, Shown


@dataclass(frozen=True)
class Step:
    """The frame that is on screen at `start`, which is `index` / fps. `FrameStream.pixels` gives its pixels.

    `end` is the next step's start or, for the last step, the end of the video.
    """

    index: int
    start: float
    end: float
    picture: Any


def steps_of(player: Player, grid: Grid, is_live: bool) -> Iterator[Step | Gap]:
    """The grid's steps, and the gaps rounded to them. The last one ends with the video, or with the grid."""
    first = grid.step_from(grid.start)
    stop = math.inf if grid.end == math.inf else grid.step_from(grid.end)
    held: Step | Gap | None = None  # until it is known whether the video ends within it
    end = 0.0
    for item in player.play(replace(grid, end=(stop + 1) / grid.fps)):
        end = item.end
        reached = max(grid.step_from(end), 1)
        # Steps that fall between two items belong to the later one.
        for piece in _pieces(item, range(first, int(min(reached, stop))), grid.fps):
            yield from [held] if held else []
            held = piece
        if is_live and isinstance(held, Gap):  # the next item may be long in coming
            yield held
            held = None
        if reached > stop:
            break
        first = max(first, reached)
    else:
        held = held and replace(held, end=end)
    yield from [held] if held else []


def _pieces(item: Shown | Gap, steps: range, fps: float) -> Iterator[Step | Gap]:
    if isinstance(item, Shown):
        yield from (Step(index, index / fps, (index + 1) / fps, item.picture) for index in steps)
    elif steps:
        yield Gap(steps.start / fps, steps.stop / fps, item.cause)
