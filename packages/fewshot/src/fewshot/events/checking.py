"""How well events are found in recordings that were left out of the teaching."""

from collections.abc import Hashable, Sequence

import torch

from fewshot.events.detector import Embed, EventDetector, NoContrast
from fewshot.events.lessons import Recording, marks_everything
from fewshot.events.scores import EventScores, score_events
from fewshot.events.windows import Mark, Windows

_FOLDS = 3
_BATCH = 1000  # windows whose features are held at once
_UNCHECKED = ""  # the label of time that counts neither way


def cross_validate(
    recordings: Sequence[Recording], embed: Embed, windows: Windows, groups: Sequence[Hashable] | None = None
) -> EventScores | None:
    """The scores of the marked recordings, of which a third are left out at a time.

    `groups` names each recording's source, such as who acts in it; those of one source are left out together.
    The other arguments are those of `EventDetector.fit`. With a single source, the result is None.
    """
    groups = groups or range(len(recordings))
    tested = [number for number, one in enumerate(recordings) if one.events and not one.is_trimmed]
    sources = list(dict.fromkeys(groups[number] for number in tested))
    found: dict[str, list[Mark]] = {}
    for left_out in (sources[fold::_FOLDS] for fold in range(min(len(sources), _FOLDS))):
        kept = [number for number, group in enumerate(groups) if group not in left_out]
        if not any(number in tested for number in kept):
            continue
        try:
            detector = EventDetector.fit([recordings[number] for number in kept], _of(kept, embed), windows)
        except NoContrast:
            continue
        for number in (number for number in tested if groups[number] in left_out):
            found[str(number)] = _watch(detector, recordings[number], _of([number], embed))
    if not found:
        return None
    scored = {name: recordings[int(name)] for name in found}
    return score_events(
        found,
        {
            name: [*one.events, *((*mark[:2], _UNCHECKED) for mark in one.guesses)]
            for name, one in scored.items()
        },
        unmarked="skip" if marks_everything(recordings) else "background",
        ignore=[_UNCHECKED],
        background={name: one.background for name, one in scored.items()},
    )


def _of(numbers: Sequence[int], embed: Embed) -> Embed:
    """`embed` for some of the recordings, numbered anew."""
    return lambda windows: embed([(numbers[number], span) for number, span in windows])


def _watch(detector: EventDetector, recording: Recording, embed: Embed) -> list[Mark]:
    """The events in the part of a recording that is marked."""
    start, end = recording.marked
    spans = [span for span in detector.windows.spans(recording.duration) if span[1] > start and span[0] < end]
    batches = (
        [(0, span) for span in spans[first : first + _BATCH]] for first in range(0, len(spans), _BATCH)
    )
    scores = torch.cat([detector.score(embed(batch)) for batch in batches])
    return [event[:3] for event in detector.events(scores, spans)]
