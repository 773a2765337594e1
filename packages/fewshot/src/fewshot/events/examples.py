"""What a detector learned from, as recordings that need no video, so that more can be added to them later."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from fewshot.events.excerpts import Excerpt
from fewshot.events.recordings import Recording, covered, runs
from fewshot.events.windows import Windows


@dataclass(frozen=True)
class Kept:
    """The features of some runs of a recording's steps. Calling it reads within one run."""

    runs: list[tuple[int, int]]  # each one's first step and stop
    features: dict[str, Tensor]  # of those runs, end to end

    def __call__(self, first: int, stop: int) -> dict[str, Tensor]:
        row = sum(min(end, first) - start for start, end in self.runs if start <= first)
        return {name: part[row : row + stop - first] for name, part in self.features.items()}


def as_recordings(excerpts: Sequence[Excerpt], windows: Windows) -> list[Recording]:
    """The excerpts' recordings with all their marks, where the time that wasn't read is a gap."""
    recordings = []
    for _, group in groupby(excerpts, key=lambda excerpt: excerpt.origin.number):
        own = list(group)
        read, origin = [(one.first, one.first + len(one)) for one in own], own[0].origin
        unread = runs(~covered(read, len(origin.knowledge.known)))
        gaps = [(start, end) for start, end in (np.array(unread) * windows.step).tolist()]
        features = {name: torch.cat([one.features[name] for one in own]) for name in own[0].features}
        recordings.append(replace(origin.recording, gaps=gaps, features=Kept(read, features)))
    return recordings
