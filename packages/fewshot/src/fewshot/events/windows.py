"""The overlapping windows through which a long recording is watched."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median
from typing import Self

Span = tuple[float, float]  # start and end, in seconds
Mark = tuple[float, float, str]  # a span, and the action that it shows

STEPS_A_WINDOW = 3
SHORTEST, LONGEST = 0.2, 600.0  # seconds
# So few lengths that more examples seldom change the choice, and the windows' cached features stay useful.
_LENGTHS = (0.75, 1.5, 3.0)


@dataclass(frozen=True)
class Windows:
    """Windows of `length` seconds, of which a new one starts every third of that."""

    length: float

    def __post_init__(self) -> None:
        if not SHORTEST <= self.length <= LONGEST:
            raise ValueError(f"a window must last from {SHORTEST} to {LONGEST:g} seconds, got {self.length}")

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
        return self.length / STEPS_A_WINDOW

    def spans(self, duration: float) -> list[Span]:
        """Every window of a recording: with length 3, 5.5 s -> (0, 3), (1, 4), (2, 5).

        A short one gets one.
        """
        count = math.floor((duration - self.length) / self.step + 1e-6) + 1
        starts = (index * self.step for index in range(max(count, 1)))
        return [(round(start, 6), round(min(start + self.length, duration), 6)) for start in starts]
