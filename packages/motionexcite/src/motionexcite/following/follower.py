"""A box of a fixed size that stays on the subject, as a camera operator would keep it."""

from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from motionexcite.following.change import ChangeFinder, Profiles, bounds, extent

Box = tuple[float, float, float, float]  # left, top, right, bottom, as fractions of the picture
WHOLE: Box = (0, 0, 1, 1)

_PLACES = 16  # that a box can take within its own width; it then stays put while the subject fidgets


class Constants(NamedTuple):
    """How a `Follower` moves its box. Times are in seconds. tuning/following.py chose the defaults."""

    memory: float = 30  # for which motion says where the subject spends its time
    look_ahead: float = 0.5  # by which the box is late, and so ready for what comes
    recent: float = 1.5  # of the latest motion, which must lie in the box
    stray: float = 0.02
    too_wide: float = 1.25  # motion over more than this many boxes is not one small subject


class Follower:
    """Gives a box for each of a fixed camera's pictures, `fps` a second, with sides of `zoom` of theirs.

    The box is centred on where things have moved lately, and shifted as far as it takes to hold the latest
    motion. It is the whole picture while there is no one small subject: if nothing has moved for `memory`
    seconds, or if motion is all over the picture, as when the camera moves. A switch of the light is passed
    over. A box depends on at most `memory` seconds before it and `look_ahead` after it.
    """

    def __init__(self, zoom: float, fps: float, constants: Constants | None = None) -> None:
        if not 0 < zoom <= 1:
            raise ValueError(f"zoom must be above 0 and at most 1, got {zoom}")
        self._zoom, self._constants = zoom, constants or Constants()
        memory, self._ahead, self._recent = (round(seconds * fps) for seconds in self._constants[:3])
        self._change = ChangeFinder()
        self._history: deque[tuple[Profiles, bool]] = deque(maxlen=memory + self._ahead)  # and if too wide
        self._waiting = 0  # pictures that have no box yet

    def push(self, picture: NDArray[np.uint8]) -> list[Box]:
        """Takes uint8 RGB (SIDE, SIDE, 3). Returns the box of the picture `look_ahead` before, if any."""
        profiles = self._change(picture)
        is_wide = bool(extent(profiles) > self._constants.too_wide * self._zoom)
        self._history.append((profiles * (not is_wide), is_wide))
        self._waiting += 1
        return [self._next_box()] if self._waiting > self._ahead else []

    def finish(self) -> list[Box]:
        """The boxes of the last pictures."""
        return [self._next_box() for _ in range(self._waiting)]

    def _next_box(self) -> Box:
        profiles, is_wide = (np.array(column) for column in zip(*self._history, strict=True))
        now, self._waiting = len(profiles) - self._waiting, self._waiting - 1
        moving = np.flatnonzero(profiles[:, 0].any(-1))
        if not len(moving) or is_wide[max(now - self._recent, 0) : now + self._recent // 3].mean() > 0.5:
            return WHOLE
        # The subject is where it moves now, or else where it last moved, or else where it is about to.
        anchor = moving[max(moving.searchsorted(now, "right") - 1, 0)]
        recent = profiles[max(anchor - self._recent, 0) : anchor + self._ahead + 1].sum(0)
        low, high = bounds(profiles[max(anchor - 1, 0) : anchor + 2].sum(0))
        half = self._zoom / 2
        slack, middle = (half - (high - low) / 2).clip(0), (low + high) / 2
        centre = np.clip(sum(bounds(recent, self._constants.stray)) / 2, middle - slack, middle + slack)
        pitch = self._zoom / _PLACES
        left, top = (np.round((centre - half) / pitch) * pitch).clip(0, 1 - self._zoom).tolist()
        return left, top, min(left + self._zoom, 1), min(top + self._zoom, 1)
