"""Learning events from marked recordings, and finding them in others."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from fewshot.events import regression
from fewshot.events.decoding import Event, Floats, decode
from fewshot.events.lessons import CONTEXT, Lessons, Recording, from_recordings
from fewshot.events.windows import Span, Windows
from fewshot.features import Features

Embed = Callable[[Sequence[tuple[int, Span]]], Features]


@dataclass(frozen=True)
class EventDetector:
    classes: list[str]
    windows: Windows
    weights: Tensor
    bias: Tensor
    transitions: Floats

    @classmethod
    def fit(cls, recordings: Sequence[Recording], embed: Embed, windows: Windows | None = None) -> Self:
        marks = [mark for recording in recordings for mark in recording.events]
        classes, windows = sorted({label for *_, label in marks}), windows or Windows.suited_to(marks)
        lessons = from_recordings(recordings, classes, windows)
        return cls(classes, windows, *regression.fit(embed(lessons.windows), lessons), lessons.transitions)

    def project(self, features: Features) -> Tensor:
        return (torch.cat(regression.vectors(features), dim=1) @ self.weights).transpose(0, 1)

    def events(self, projected: Tensor, spans: Sequence[Span]) -> list[Event]:
        own, change = projected.unbind(dim=1)
        steps = torch.arange(len(own))
        before, after = ((steps + shift).clamp(0, len(own) - 1) for shift in (-CONTEXT, CONTEXT))
        scores = own + change[after] - change[before] + self.bias
        return decode(scores.double().numpy(), np.array(spans), self.transitions, self.classes)
