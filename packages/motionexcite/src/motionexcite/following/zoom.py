"""How far to zoom in, from the size of the subject in some examples."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from motionexcite.following.change import ChangeFinder, extent

_STEPS = 5  # whose change is taken together; one step's often shows only a limb
_QUANTILE = 0.75  # of the sizes: most of the time only a part of the subject moves
_SELDOM = 0.2  # of the time; motion that is rarer may be a flicker beside a subject that keeps still
_ROOM = 1.8  # the box's side, in sizes of the subject
_SMALL = 0.3  # a subject that is larger is seen well enough in the whole picture
_NARROWEST, _WIDEST = 0.1, 0.4  # boxes: a narrower one has too few pixels, and a wider one gains too little
_LEVELS = 3  # of zoom for each doubling, so that more examples seldom change it and call for new features


def subject_sizes(pictures: Iterable[NDArray[np.uint8]]) -> list[float]:
    """The longer side of what moves, as a fraction of the picture's, for each few steps; 0 if none does.

    `pictures` are consecutive steps, each uint8 RGB (SIDE, SIDE, 3).
    """
    profiles = list(map(ChangeFinder(), pictures))
    sizes = (extent(np.sum(profiles[first : first + _STEPS], 0)) for first in range(0, len(profiles), _STEPS))
    return [max(float(size), 0) for size in sizes]


def choose_zoom(sizes: Iterable[float], room: float = _ROOM) -> float:
    """The side of the box to follow the subject with, as a fraction of the picture's, from `subject_sizes`.

    It is 1, the whole picture, if the subject is large, if there are several, if the camera moves, or if
    things seldom do.
    """
    sizes = list(sizes)
    moving = [size for size in sizes if size > 0]
    if len(moving) <= _SELDOM * len(sizes):
        return 1.0
    size = float(np.quantile(moving, _QUANTILE))
    if size > _SMALL:
        return 1.0
    side = min(max(room * size, _NARROWEST), _WIDEST)
    return round(2 ** (round(_LEVELS * np.log2(side)) / _LEVELS), 3)
