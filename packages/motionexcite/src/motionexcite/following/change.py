"""Where a picture changes from one step to the next."""

import numpy as np
from numpy.typing import NDArray

SIDE = 128  # of the square that pictures are squashed to; a subject of a twentieth of that still shows

Profiles = NDArray[np.float32]  # (..., 2, SIDE): the changed pixels in each column, and in each row

_CLEAR_CHANGE = 10  # grey levels; noise and compression stay below this once a picture is shrunk
_FEWEST_PIXELS = 4  # fewer changed pixels are no motion
_STRAY = 0.02  # the share of the change on each side that may lie outside the subject


class ChangeFinder:
    """Called with consecutive pictures, uint8 RGB (SIDE, SIDE, 3), it gives each one's `Profiles`."""

    def __init__(self) -> None:
        self._before: NDArray[np.int16] | None = None

    def __call__(self, picture: NDArray[np.uint8]) -> Profiles:
        if picture.shape != (SIDE, SIDE, 3) or picture.dtype != np.uint8:
            raise ValueError(
                f"a picture must be uint8 ({SIDE}, {SIDE}, 3), got {picture.dtype} {picture.shape}"
            )
        grey = picture[..., 0].astype(np.int16) + picture[..., 1] + picture[..., 2]
        before, self._before = grey if self._before is None else self._before, grey
        changed = np.abs(grey - before) > 3 * _CLEAR_CHANGE
        # A pixel that changes alone is noise.
        changed[1:, 1:] &= changed[:-1, 1:] | changed[1:, :-1]
        profiles = np.stack([changed.sum(0), changed.sum(1)]).astype(np.float32)
        return profiles * (profiles[0].sum() >= _FEWEST_PIXELS)


def bounds(profiles: Profiles) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The (left, top) and (right, bottom) of nearly all the change, each (..., 2), as fractions of a side."""
    before = profiles.cumsum(-1)
    total = before[..., -1:]
    return (before <= _STRAY * total).sum(-1) / SIDE, ((before < (1 - _STRAY) * total).sum(-1) + 1) / SIDE


def extent(profiles: Profiles) -> NDArray[np.float64]:
    """The longer side of the change's `bounds`, (...,). It is negative where nothing changes."""
    low, high = bounds(profiles)
    return (high - low).max(-1)
