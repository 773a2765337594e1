"""Learning events from examples, and finding them in long recordings."""

import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from fewshot.events import regression, trimmed
from fewshot.events.decoding import PHASES, Event, Floats, decode, forbidding, transition_matrix
from fewshot.events.lessons import CONTEXT, Recording, from_recordings
from fewshot.events.windows import Span, Windows
from fewshot.features import Features

# Gives the features of some windows. Each is a recording's number and a span of it, and they come in order.
Embed = Callable[[Sequence[tuple[int, Span]]], Features]

FORMAT = 1
_SETTINGS, _TENSORS = "events.json", "events.safetensors"
_USUAL_STEPS = 10  # of an event, where no example tells


class NoContrast(ValueError):
    """The examples show one class, and nothing to tell it from."""


@dataclass(frozen=True)
class EventDetector:
    """Finds and counts events, in features that any backbone made of a recording's `windows`.

    `fit` makes one. `score` then takes the windows' features, in batches of any size, and `events` all the
    scores of a recording. So only a few numbers a window are ever held.
    """

    classes: list[str]
    windows: Windows
    weights: Tensor  # (2, D, states): of a window's features, and of their change around it
    bias: Tensor  # (states,)
    transitions: Floats  # (states, states)
    overshoot: float  # the seconds by which an event would spill over into the background beside it
    from_clips: bool  # whether it learned from trimmed clips alone, and so has seen no transition

    @classmethod
    def fit(cls, recordings: Sequence[Recording], embed: Embed, windows: Windows | None = None) -> Self:
        """Learns from marked recordings, trimmed clips or both.

        Args:
            recordings: a trimmed clip is one whose only event lasts from 0 to its duration.
            embed: is called once, for the few thousand windows at most that are needed.
            windows: by default, those that suit the events' lengths.
        """
        if not (marks := [mark for recording in recordings for mark in recording.events]):
            raise ValueError("the recordings have no events to learn from")
        classes, windows = sorted({label for *_, label in marks}), windows or Windows.suited_to(marks)
        from_clips = all(recording.is_trimmed for recording in recordings)
        lessons = (trimmed.from_clips if from_clips else from_recordings)(recordings, classes, windows)
        features = embed(lessons.windows)
        if from_clips:
            lessons = trimmed.without_stills_if_alike(lessons, features)
        if len(classes) == 1 and not lessons.targets[:, -1].any():
            raise NoContrast(f"all of the examples is {classes[0]}; it takes unmarked time or a second class")
        weights, bias, has_phases, overshoot = regression.fit(features, lessons)
        # Noise would cut an action that goes on evenly, such as walking or lying, into repeats.
        transitions = forbidding(lessons.transitions, ((n, n) for n, has in enumerate(has_phases) if not has))
        # Still frames are still throughout, so a window with a moment of an action is taken for that action.
        overshoot = windows.step * (1 if from_clips else overshoot)
        return cls(classes, windows, weights, bias, transitions, overshoot, from_clips)

    def score(self, features: Features) -> Tensor:
        """The features of B windows -> (B, 2, states), which is all that `events` needs of them."""
        joined = torch.cat(regression.vectors(features), dim=1)
        if joined.shape[1] != self.weights.shape[1]:
            raise ValueError(f"a window must have {self.weights.shape[1]} features, got {joined.shape[1]}")
        return (joined @ self.weights).transpose(0, 1)

    def events(self, scores: Tensor, spans: Sequence[Span]) -> list[Event]:
        """The events in consecutive windows, from their `score` and their spans. Background gives none."""
        if len(scores) != len(spans):
            raise ValueError(f"got the scores of {len(scores)} windows, and {len(spans)} spans")
        own, change = scores.unbind(dim=1)
        steps = torch.arange(len(own))
        before, after = ((steps + shift).clamp(0, len(own) - 1) for shift in (-CONTEXT, CONTEXT))
        by_state = (own + change[after] - change[before] + self.bias).double().numpy()
        events = decode(by_state, np.array(spans), self.transitions, self.classes)
        return _tightened(events, spans, self.overshoot)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes events.json and events.safetensors into `folder`."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        tensors = {"weights": self.weights, "bias": self.bias, "transitions": torch.tensor(self.transitions)}
        Path(folder, _TENSORS).write_bytes(
            save({name: value.contiguous() for name, value in tensors.items()})
        )
        settings = {"classes": self.classes, "window": self.windows.length, "from_clips": self.from_clips}
        settings |= {"overshoot": self.overshoot}
        Path(folder, _SETTINGS).write_text(json.dumps({"format": FORMAT, **settings}, indent=1))

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        """What `save` wrote. Files that are missing, damaged or of a later format raise ValueError."""
        try:
            settings = json.loads(Path(folder, _SETTINGS).read_bytes())
            if settings["format"] != FORMAT:
                raise ValueError(f"it has format {settings['format']}, and this version reads {FORMAT}")
            tensors = load(Path(folder, _TENSORS).read_bytes())
            if len(tensors["bias"]) != PHASES * len(settings["classes"]) + 1:
                raise ValueError("the two files don't belong together")
            fit = tensors["weights"], tensors["bias"], tensors["transitions"].numpy()
            return cls(
                settings["classes"],
                Windows(settings["window"]),
                *fit,
                settings["overshoot"],
                settings["from_clips"],
            )
        except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
            raise ValueError(f"{_SETTINGS} and {_TENSORS} in {folder} can't be read: {error}") from error


def events_from_logits(logits: Tensor, spans: Sequence[Span], classes: Sequence[str]) -> list[Event]:
    """The events in consecutive windows, for a classifier's `logits` (windows, classes).

    Repeats are one event.
    """
    by_state = logits.double().softmax(dim=1).repeat_interleave(PHASES, dim=1) / PHASES
    transitions = transition_matrix([_USUAL_STEPS] * len(classes) + [0])
    return decode(np.pad(by_state.numpy(), ((0, 0), (0, 1))), np.array(spans), transitions, classes)


def _tightened(events: list[Event], spans: Sequence[Span], overshoot: float) -> list[Event]:
    """The events, with each end that borders on the background moved in."""
    starts = {spans[0][0], *(event.end for event in events)}
    ends = {spans[-1][1], *(event.start for event in events)}
    tightened = []
    for event in events:
        margin = min(overshoot, (event.end - event.start) / 3)
        start, end = (
            event.start + margin * (event.start not in starts),
            event.end - margin * (event.end not in ends),
        )
        tightened.append(event._replace(start=start, end=end))
    return tightened
