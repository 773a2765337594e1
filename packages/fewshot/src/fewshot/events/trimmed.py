"""Pauses for trimmed clips, which show none: a clip's own frames, held still, before and after it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from fewshot.events.excerpts import MOTION, Embed, Excerpt, vectors
from fewshot.events.recordings import StepMark

_ONE_FRAME = 0.001  # seconds
# A class is taken to be still if its distance to the still frames is under this share of the furthest
# class's, or of the features' own length.
_OF_FURTHEST, _OF_LENGTH = 0.3, 0.15

Described = dict[str, Tensor]


def with_pauses(clips: Sequence[Excerpt], steps: int, embed: Embed | None) -> Sequence[Excerpt]:
    """The clips with `steps` of background at either end.

    They come back as they are if a class is itself still, such as a posture or the user's own "pause", or if
    it isn't known how a still frame would be described.
    """
    if embed is not None and all(clip.origin.recording.features is None for clip in clips):
        stills = _embedded_stills(clips, embed)
    elif any(map(_stops, clips[0].features)):
        stills = [
            {name: part[[0, -1]] * (not _stops(name)) for name, part in clip.features.items()}
            for clip in clips
        ]
    else:
        return clips
    if _has_still_class(clips, stills, everything=embed is not None):
        return clips
    return [_padded(clip, still, steps) for clip, still in zip(clips, stills, strict=True)]


def _stops(descriptor: str) -> bool:
    """Whether it is zero in a pause. One that says in which place things last moved is not."""
    return descriptor.startswith(MOTION) and not descriptor.endswith("place")


def _embedded_stills(clips: Sequence[Excerpt], embed: Embed) -> list[Described]:
    """The middle frame of each clip, twice."""
    middles = {clip.origin.number: round(clip.origin.recording.duration / 2, 3) for clip in clips}
    numbers = sorted(middles)
    described = vectors(embed([(n, (middles[n], middles[n] + _ONE_FRAME)) for n in numbers]))
    rows = (numbers.index(clip.origin.number) for clip in clips)
    return [{name: part[[row, row]] for name, part in described.items()} for row in rows]


def _has_still_class(clips: Sequence[Excerpt], stills: Sequence[Described], *, everything: bool) -> bool:
    """Compares `everything`, or only the descriptors of motion."""
    names = [name for name in stills[0] if everything or _stops(name)]
    distances: dict[str, list[float]] = {}
    lengths = []
    for clip, still in zip(clips, stills, strict=True):
        own, held = (
            torch.cat([one[name] for name in names], dim=1).float() for one in (clip.features, still)
        )
        distances.setdefault(clip.marks[0].label, []).append(float((own - held[0]).norm(dim=1).mean()))
        lengths.append(float(own.norm(dim=1).mean()))
    by_class = [float(np.median(own)) for own in distances.values()]
    return min(by_class) <= max(_OF_FURTHEST * max(by_class), _OF_LENGTH * float(np.mean(lengths)))


def _padded(clip: Excerpt, still: Described, steps: int) -> Excerpt:
    features = {
        name: torch.cat([still[name][:1].expand(steps, -1), part, still[name][1:].expand(steps, -1)])
        for name, part in clip.features.items()
    }
    ends = ((max(start, 0) + steps, min(end, len(clip)) + steps, label) for start, end, label in clip.marks)
    return replace(
        clip,
        features=features,
        marks=[StepMark(*mark) for mark in ends],
        stands_for=np.pad(clip.stands_for, steps, mode="edge"),
        checked=np.pad(clip.checked, steps, constant_values=True),
    )
