"""The steps in which a recording is described: a stream's frames, or a clip backbone's windows."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Span = tuple[float, float]  # start and end, in seconds
Mark = tuple[float, float, str]  # a span, and the action that it shows

STEPS_A_WINDOW = 3
SHORTEST, LONGEST = 0.2, 600.0  # seconds
_FASTEST = 120  # steps a second
# So few lengths that more examples seldom change the choice, and the windows' cached features stay useful.
_LENGTHS = (0.75, 1.5, 3.0)


@dataclass(frozen=True)
class Windows:
    """Windows of `length` seconds, of which a new one starts every third of that.

    Those of a stream, which `at_rate` makes, follow each other without overlap.
    """

    length: float
    is_stream: bool = False

    def __post_init__(self) -> None:
        if not self.is_stream and not SHORTEST <= self.length <= LONGEST:
            raise ValueError(f"a window must last from {SHORTEST} to {LONGEST:g} seconds, got {self.length}")

    @classmethod
    def at_rate(cls, fps: float) -> Self:
        """The steps of a stream with `fps` rows of features a second."""
        if not 1 / LONGEST <= fps <= _FASTEST:
            raise ValueError(f"a stream must have from 1/{LONGEST:g} to {_FASTEST} steps a second, got {fps}")
        return cls(1 / fps, is_stream=True)

    @classmethod
    def suited_to(cls, marks: Iterable[Mark]) -> Self:
        """The longest that fit well inside the usual event, and don't swamp those of the briefest class."""
        by_class = defaultdict(list)
        for start, end, label in marks:
            by_class[label].append(end - start)
        usual = median(length for lengths in by_class.values() for length in lengths)
        most = min(0.75 * usual, 1.5 * min(map(median, by_class.values())))
        return cls(max((length for length in _LENGTHS if length <= most), default=_LENGTHS[0]))

    @property
    def step(self) -> float:
        """The seconds from one window's start to the next."""
        return self.length if self.is_stream else self.length / STEPS_A_WINDOW

    def count(self, duration: float) -> int:
        """How many windows a recording has. A short one gets one."""
        return max(math.floor((duration - self.length) / self.step + 1e-6) + 1, 1)

    def spans(self, duration: float, steps: Iterable[int] | None = None) -> list[Span]:
        """Every window of a recording, or those numbered `steps`: 3 s in 5.5 s -> (0, 3), (1, 4), (2, 5)."""
        starts = (index * self.step for index in (range(self.count(duration)) if steps is None else steps))
        return [(round(start, 6), round(min(start + self.length, duration), 6)) for start in starts]

    def in_steps(self, seconds: ArrayLike) -> NDArray[np.float64]:
        """Times on a scale where window k answers for k to k + 1, the time nearest to its middle."""
        return ((np.asarray(seconds, float) - self.length / 2) / self.step + 0.5).round(6)
