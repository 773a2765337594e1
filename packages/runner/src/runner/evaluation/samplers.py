"""The episodes that a few-shot model is scored on. It needs no torch, so bad settings are refused at once."""

from collections.abc import Sequence

import fewshot
from runner.datasets.clips import Clip, classes_of
from runner.datasets.sources import source_units
from runner.errors import UserError, some
from runner.notes import Note
from runner.params import Evaluate

Protocol = tuple[int, str]  # the shots, and "standard" or "source-disjoint"


def episode_samplers(
    clips: Sequence[Clip], settings: Evaluate, notes: Sequence[str] = (), *, strict: bool = False
) -> tuple[dict[Protocol, fewshot.EpisodeSampler], list[str]]:
    """A sampler for each shot count, and a source-disjoint one too where sources are known.

    Also gives a warning for each source-disjoint one that the clips can't fill. A standard one is an error,
    which ends with `notes`, since they may say why clips were left out. With `strict`, known sources
    give source-disjoint samplers alone, which must be filled.
    """
    labels, samplers = [clip.label for clip in clips], {}
    warnings: list[str] = []
    protocols: dict[str, list[str] | None] = {"standard": None}
    if any(clip.source for clip in clips):
        protocols = ({} if strict else protocols) | {"source-disjoint": list(map(source_units(clips), clips))}
    for shot in sorted(set(settings.shots)):
        for protocol, groups in protocols.items():
            try:
                samplers[shot, protocol] = fewshot.EpisodeSampler(
                    labels, way=settings.way, shot=shot, seed=settings.seed, groups=groups
                )
            except fewshot.EpisodeError as error:
                if groups is None or strict:
                    message = f"the test classes ({some(classes_of(clips))}): {error}"
                    raise UserError("\n  ".join([message, *notes])) from error
                warnings.append(Note("not-scored", f"Not scored: {error}."))
    return samplers, warnings
