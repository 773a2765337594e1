"""From marked recordings to the parts of an `EventDetector`."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import torch

from fewshot.events import context, lanes, likeness
from fewshot.events.examples import as_recordings
from fewshot.events.excerpts import Embed, Excerpt, Marked, read_excerpts
from fewshot.events.learning import Inputs, learn_lane
from fewshot.events.recordings import Recording, StepMark, knowledge_of
from fewshot.events.reduction import Reduction, prior_weights
from fewshot.events.targets import Targets
from fewshot.events.transitions import habits_of
from fewshot.events.trimmed import with_pauses
from fewshot.events.trust import trust_of
from fewshot.events.windows import Windows


class NoContrast(ValueError):
    """The examples show one class, and nothing to tell it from."""


@torch.no_grad()
def fit_fields(recordings: Sequence[Recording], embed: Embed | None, windows: Windows) -> dict[str, Any]:
    """The arguments of an `EventDetector` that has learned from `recordings`."""
    points = lanes.point_labels(recordings)
    marked = _marked(recordings, windows, points)
    classes = sorted({event[2] for recording in recordings for event in recording.events})
    if lost := set(classes) - {mark.label for one in marked for mark in one.marks if _is_readable(one, mark)}:
        raise ValueError(f"every example of {min(lost)} lies in a gap, or after its recording's end")
    overlaps = lanes.overlapping((one.marks for one in marked), windows.step)
    exclusive = lanes.exclusive_pairs(classes, overlaps, points)
    groups = lanes.into_lanes(classes, exclusive)
    habits = [habits_of(marked, group, windows.step) for group in groups]
    usual = context.usual_steps([length for own in habits for length in own.usual], windows.step)
    filters = context.tap_filters(usual)

    excerpts: Sequence[Excerpt] = read_excerpts(marked, windows, context.reach_of(filters), embed)
    examples = as_recordings(excerpts, windows) if windows.is_stream else []
    if from_clips := all(recording.is_trimmed for recording in recordings):
        excerpts = with_pauses(excerpts, round(usual / 2), embed)
    targets = [Targets.of(excerpts, group, set(classes).difference(group)) for group in groups]
    if all(len(group) == 1 and not own.has_background for group, own in zip(groups, targets, strict=True)):
        raise NoContrast(f"all of the examples is {classes[0]}; it takes unmarked time or a second class")

    descriptors = _joined(excerpts)
    reduction = Reduction.of(descriptors)
    reduced = reduction(descriptors).split([len(excerpt) for excerpt in excerpts])
    tapped = torch.cat([context.tapped(rows, filters) for rows in reduced])
    varied = context.varied(tapped, reduced, usual)
    axes, centre = reduction.leading(likeness.COMPONENTS)
    inputs = Inputs(
        tapped,
        varied,
        torch.addmm(centre, torch.cat(descriptors, dim=1).float(), axes).numpy(),
        filters.sum(dim=1),
        reduction.widths,
        prior_weights(excerpts[0].features),
        windows.step,
        usual,
    )
    learned = [learn_lane(inputs, *each) for each in zip(groups, targets, habits, strict=True)]
    weights, of_means = reduction.on_features(torch.cat([one.weights for one in learned], dim=2))
    return {
        "windows": windows,
        "lanes": [one.lane for one in learned],
        "filters": filters,
        "weights": weights,
        "bias": torch.cat([one.bias for one in learned]) - filters.sum(dim=1) @ of_means,
        "axes": axes,
        "centre": centre,
        "points": points,
        "clashes": frozenset(exclusive - {pair for group in groups for pair in combinations(group, 2)}),
        "from_clips": from_clips,
        "trust": trust_of([(one.lane, own, one.held_out) for one, own in zip(learned, targets, strict=True)]),
        "examples": examples,
    }


def _marked(recordings: Sequence[Recording], windows: Windows, points: frozenset[str]) -> list[Marked]:
    """In an order that doesn't depend on the caller's."""
    marked = []
    for number, recording in enumerate(recordings):
        marks = lanes.marks_in_steps(recording, windows, points)
        marked.append(Marked(number, recording, marks, knowledge_of(recording, marks, windows)))
    return sorted(marked, key=lambda one: (one.recording.name, one.marks, one.recording.duration))


def _is_readable(origin: Marked, mark: StepMark) -> bool:
    return bool(origin.knowledge.readable[mark.steps.start : mark.steps.stop].any())


def _joined(excerpts: Sequence[Excerpt]) -> list[torch.Tensor]:
    """Each descriptor's rows, of all excerpts."""
    kinds = {tuple((name, part.shape[1]) for name, part in one.features.items()) for one in excerpts}
    if len(kinds) > 1:
        first, second, *_ = map(dict, sorted(kinds))
        raise ValueError(
            f"all recordings must have the same descriptors and widths, got {first} and {second}"
        )
    return [torch.cat([one.features[name] for one in excerpts]) for name in excerpts[0].features]
