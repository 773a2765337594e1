"""A box of a fixed size that stays on the subject, as a camera operator would keep it."""

from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from motionexcite.following.change import ChangeFinder, Profiles, bounds, extent

Box = tuple[float, float, float, float]  # left, top, right, bottom, as fractions of the picture
WHOLE: Box = (0, 0, 1, 1)

_PLACES = 16  # that a box can take within its own width; it then stays put while the subject fidgets
_TOO_WIDE = 1.25  # boxes; a step's motion that is wider is not that of one small subject


class Timing(NamedTuple):
    """The seconds by which a `Follower` moves its box. tuning/following.py compares other values."""

    recent: float = 1.5  # of past motion, which the box is centred on
    look_ahead: float = 0.5  # of coming motion, likewise. Live events are later by this much
    hold: float = 30  # for which the box stays where the subject stopped moving

    @property
    def memory(self) -> float:
        """The seconds of the past that a box depends on."""
        return self.hold + self.recent + 1


class Follower:
    """Gives a box for each of a fixed camera's pictures, `fps` a second, with sides of `zoom` of theirs.

    The box is centred on the motion of the last moments, and shifted as far as it takes to hold the present
    motion. It is the whole picture while there is no one small subject: if nothing has moved for long, or if
    motion is all over the picture, as when the camera moves. A switch of the light is passed over.
    """

    def __init__(self, zoom: float, fps: float, timing: Timing | None = None) -> None:
        if not 0 < zoom <= 1:
            raise ValueError(f"zoom must be above 0 and at most 1, got {zoom}")
        self._zoom, self._change = zoom, ChangeFinder()
        self._recent, self._ahead, self._hold = (round(seconds * fps) for seconds in timing or Timing())
        self._steps: deque[tuple[Profiles, bool]] = deque()  # each one's change, and whether it is too wide
        self._waiting = 0  # of those, the last ones, which have no box yet
        self._box, self._still = WHOLE, 0  # where the subject last moved, and how many steps ago

    def push(self, picture: NDArray[np.uint8]) -> list[Box]:
        """Takes uint8 RGB (SIDE, SIDE, 3). Returns the box of the picture `look_ahead` before, if any."""
        profiles = self._change(picture)
        is_wide = bool(extent(profiles) > _TOO_WIDE * self._zoom)
        self._steps.append((profiles * (not is_wide), is_wide))
        self._waiting += 1
        return [self._next_box()] if self._waiting > self._ahead else []

    def finish(self) -> list[Box]:
        """The boxes of the last pictures."""
        return [self._next_box() for _ in range(self._waiting)]

    def _next_box(self) -> Box:
        while len(self._steps) - self._waiting > self._recent:
            self._steps.popleft()
        profiles, is_wide = (np.array(column) for column in zip(*self._steps, strict=True))
        now, self._waiting = len(profiles) - self._waiting, self._waiting - 1
        self._still += 1
        if profiles[now].any():
            self._box, self._still = self._placed(profiles, profiles[max(now - 1, 0) : now + 2]), 0
        elif self._still > self._hold:
            self._box = WHOLE
        if is_wide.mean() > 0.5:
            return WHOLE
        if self._box == WHOLE and profiles[now:].any():  # the subject is about to move
            return self._placed(profiles[now:], profiles[now:])
        return self._box

    def _placed(self, around: Profiles, present: Profiles) -> Box:
        """The box that holds the change of the steps `present`, nearest to the middle of `around`'s."""
        half, pitch = self._zoom / 2, self._zoom / _PLACES
        low, high = bounds(present.sum(0))
        middle, slack = (low + high) / 2, (half - (high - low) / 2).clip(0)
        centre = np.clip(np.mean(bounds(around.sum(0)), 0), middle - slack, middle + slack)
        left, top = (np.round((centre - half) / pitch) * pitch).clip(0, 1 - self._zoom).tolist()
        return left, top, min(left + self._zoom, 1), min(top + self._zoom, 1)
