"""How well events are found in recordings that were left out of the teaching."""

from collections.abc import Hashable, Iterable, Sequence

import torch

from fewshot.events.detector import EventDetector, NoContrast
from fewshot.events.excerpts import Embed
from fewshot.events.lanes import marks_in_steps
from fewshot.events.recordings import Recording, knowledge_of, runs
from fewshot.events.scores import EventScores, score_events
from fewshot.events.windows import Mark, Span, Windows

_FOLDS = 3
_BATCH = 1000  # windows whose features are held at once


def cross_validate(
    recordings: Sequence[Recording], embed: Embed, windows: Windows, groups: Iterable[Hashable] | None = None
) -> EventScores | None:
    """The scores of the marked recordings, of which a third are left out at a time.

    `groups` names each recording's source, such as who acts in it; those of one source are left out together.
    The other arguments are those of `EventDetector.fit`. With a single source, the result is None.
    """
    given = range(len(recordings)) if groups is None else groups
    source_of = given.tolist() if hasattr(given, "tolist") else list(given)
    if len(source_of) != len(recordings):
        raise ValueError(f"got {len(recordings)} recordings, and {len(source_of)} groups")
    tested = [number for number, one in enumerate(recordings) if one.events and not one.is_trimmed]
    sources = list(dict.fromkeys(source_of[number] for number in tested))
    found: dict[str, list[Mark]] = {}
    known: dict[str, list[Span]] = {}
    for left_out in (sources[fold::_FOLDS] for fold in range(min(len(sources), _FOLDS))):
        kept = [number for number, source in enumerate(source_of) if source not in left_out]
        if not set(kept) & set(tested):
            continue
        try:
            detector = EventDetector.fit([recordings[number] for number in kept], _of(kept, embed), windows)
        except NoContrast:
            continue
        for number in (number for number in tested if source_of[number] in left_out):
            found[str(number)], known[str(number)] = _watch(
                detector, recordings[number], _of([number], embed)
            )
    if not found:
        return None
    truth = {name: recordings[int(name)].events for name in found}
    return score_events(found, truth, unmarked="skip", background=known)


def _of(numbers: Sequence[int], embed: Embed) -> Embed:
    """`embed` for some of the recordings, numbered anew."""
    return lambda windows: embed([(numbers[number], span) for number, span in windows])


def _watch(detector: EventDetector, recording: Recording, embed: Embed) -> tuple[list[Mark], list[Span]]:
    """The events in the parts of a recording that are marked or watched, and those parts."""
    windows, events, parts = detector.windows, [], []
    known = knowledge_of(recording, marks_in_steps(recording, windows, detector.points), windows).known
    for first, stop in runs(known):
        spans = windows.spans(recording.duration, range(first, stop))
        batches = ([(0, span) for span in spans[n : n + _BATCH]] for n in range(0, len(spans), _BATCH))
        scores = torch.cat([detector.score(embed(batch)) for batch in batches])
        events += [event[:3] for event in detector.events(scores, spans)]
        parts.append((spans[0][0], spans[-1][1]))
    return events, parts
