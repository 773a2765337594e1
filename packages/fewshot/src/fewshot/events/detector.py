"""Learning events from examples, and finding them in long recordings."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fewshot.events import saving
from fewshot.events.context import summed_taps
from fewshot.events.decoding import Event, Lane
from fewshot.events.excerpts import Embed, vectors
from fewshot.events.finder import Finder
from fewshot.events.fitting import NoContrast as NoContrast
from fewshot.events.fitting import fit_fields
from fewshot.events.lanes import Pair
from fewshot.events.recordings import Recording
from fewshot.events.trust import Trust
from fewshot.events.viterbi import Floats
from fewshot.events.windows import SHORTEST, Span, Windows
from fewshot.features import AnyFeatures

_SCORED_AT_ONCE = 512  # steps whose features stay in a CPU's cache
# For a classifier, where no examples tell: the windows that an event lasts, and two settings of its `Lane`.
_USUAL_STEPS, _EVIDENCE, _SHARPNESS = 10, 8.0, 7.0


@dataclass(frozen=True)
class EventDetector:
    """Finds and counts events in a recording's features, which any backbone may have made.

    `fit` makes one. `find` gives the events in a run of steps, and `start` takes the steps in batches.
    """

    windows: Windows  # the steps that its features describe
    lanes: list[Lane]
    filters: Tensor  # (taps, neighbours): what each step sees of those around it
    weights: Tensor  # (taps, D, columns), with the lanes' columns side by side
    bias: Tensor  # (columns,)
    axes: Tensor | None = None  # (D, N): from the features to the components by which likeness is judged
    centre: Tensor | None = None  # (N,): what is added to those
    points: frozenset[str] = frozenset()  # the classes whose events have no length
    clashes: frozenset[Pair] = frozenset()  # classes of different lanes that exclude each other
    from_clips: bool = False  # whether it learned from trimmed clips alone, and so has seen no transition
    trust: Trust | None = None  # how well it found events that were held out; None if that can't be estimated
    examples: list[Recording] = field(default_factory=list, repr=False)  # to `fit` again, with more

    @classmethod
    def fit(
        cls,
        recordings: Sequence[Recording],
        embed: Embed | None = None,
        windows: Windows | None = None,
        *,
        fps: float | None = None,
    ) -> Self:
        """Learns from marked recordings, trimmed clips or both.

        Args:
            recordings: with their `features`, unless `embed` is given.
            embed: gives the features of windows, a few thousand at most.
            windows: those that `embed` is asked for. By default they suit the events' lengths.
            fps: instead, the steps a second of the recordings' `features`.

        Raises:
            NoContrast: if the examples show one class, and nothing to tell it from.
        """
        if not (marks := [mark for recording in recordings for mark in recording.events]):
            raise ValueError("the recordings have no events to learn from")
        if fps is not None and windows is not None:
            raise ValueError("give either fps or windows, not both")
        if fps is None and windows is None and embed is None:
            raise ValueError("give fps, the number of rows that the recordings' features have each second")
        windows = windows or (Windows.suited_to(marks) if fps is None else Windows.at_rate(fps))
        return cls(**fit_fields(recordings, embed, windows))

    @cached_property
    def classes(self) -> list[str]:
        return sorted(label for lane in self.lanes for label in lane.classes)

    def score(self, features: AnyFeatures) -> Tensor:
        """The features of B steps -> (B, a few numbers), which is all that decoding needs of them."""
        described, width = list(vectors(features).values()), len(self._flat)
        if (got := sum(part.shape[1] for part in described)) != width:
            raise ValueError(f"a step must have {width} features, got {got}")
        scores = torch.empty(len(described[0]), self._flat.shape[1])
        for first in range(0, len(scores), _SCORED_AT_ONCE):
            rows = slice(first, first + _SCORED_AT_ONCE)
            torch.mm(
                torch.cat([part[rows] for part in described], dim=1).float(), self._flat, out=scores[rows]
            )
        if not scores[:, 0].isfinite().all():
            raise ValueError("features must be finite, got NaN or infinity")
        return scores

    def start(self, first_step: int = 0, lag: float | None = None) -> Finder:
        """A pass through steps with no gap among them, from step `first_step` of a recording.

        With a `lag`, for live use, each event is given as soon as its end lies that many seconds back.
        """
        return Finder(self, first_step * self.windows.step, lag)

    def find(self, features: AnyFeatures, first_step: int = 0, end: float | None = None) -> list[Event]:
        """The events in consecutive steps, in order. Background gives none. `end` is when the steps end."""
        finder = self.start(first_step)
        return sorted(finder.push(features) + finder.finish(end))

    def events(self, scores: Tensor, spans: Sequence[Span]) -> list[Event]:
        """`find` for consecutive windows, from their `score` and their spans."""
        if len(scores) != len(spans):
            raise ValueError(f"got the scores of {len(scores)} windows, and {len(spans)} spans")
        if not len(spans):
            return []
        finder = Finder(self, spans[0][0], None)
        return sorted(finder.push_scores(scores) + finder.finish(spans[-1][1]))

    def probabilities(self, features: AnyFeatures) -> Floats:
        """(steps, classes): the chance that each of some consecutive steps shows each of `classes`."""
        return self.probabilities_from(self.score(features))

    def probabilities_from(self, scores: Tensor) -> Floats:
        """`probabilities`, from the steps' `score`."""
        if not len(scores):
            return np.zeros((0, len(self.classes)))
        by_lane = zip(self.lanes, self.lane_scores(scores), strict=True)
        chances = np.concatenate([lane.chances(own)[:, :-1] for lane, own in by_lane], axis=1)
        return chances[:, np.argsort([label for lane in self.lanes for label in lane.classes])]

    def lane_scores(self, scores: Tensor) -> list[Floats]:
        """`score` of consecutive steps -> for each lane, (steps, its columns), with each step's context."""
        taps, _, columns = self.weights.shape
        tapped = scores[:, : taps * columns].unflatten(1, (taps, columns))
        summed = (summed_taps(tapped, self.filters) + self.bias).double().numpy()
        return np.split(summed, np.cumsum([lane.width for lane in self.lanes[:-1]], dtype=int), axis=1)

    def leading(self, scores: Tensor) -> NDArray[np.float32]:
        """`score` of some steps -> (steps, N), the components by which likeness is judged."""
        own = scores[:, self.weights.shape[0] * self.weights.shape[2] :]
        return (own if self.centre is None else own + self.centre).numpy()

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes events.json and events.safetensors into `folder`."""
        saving.write(self, folder)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        """What `save` wrote. Files that are missing, damaged or of a later format raise ValueError."""
        return cls(**saving.read(folder))

    @cached_property
    def _flat(self) -> Tensor:
        flat = self.weights.transpose(0, 1).flatten(1)
        return flat.contiguous() if self.axes is None else torch.cat([flat, self.axes], dim=1)


def events_from_logits(logits: Tensor, spans: Sequence[Span], classes: Sequence[str]) -> list[Event]:
    """The events in consecutive windows, for a classifier's `logits` (windows, classes).

    Flicker is smoothed away, and repeats are one event.
    """
    count = len(classes)
    transitions = np.zeros((count + 1, count + 1))  # the last state is the background, which is never reached
    transitions[:, :count] = 1 / _USUAL_STEPS / count
    transitions[:count, :count] += (1 - 1 / _USUAL_STEPS) * np.eye(count)
    lane = Lane(list(classes), np.arange(count + 1), transitions, np.zeros(count + 1), _EVIDENCE, _SHARPNESS)
    windows = Windows(max(spans[0][1] - spans[0][0], SHORTEST))
    as_it_is = torch.ones(1, 1), torch.eye(count, count + 1)[None], torch.zeros(count + 1)
    detector = EventDetector(windows, [lane], *as_it_is)
    return detector.events(detector.score(logits.detach().cpu().float().softmax(dim=1)), spans)
