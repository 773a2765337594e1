"""Drawing the episodes of a training run. It needs no torch, so `plan` can refuse them quickly."""

import fewshot
from runner.datasets.splits import Split
from runner.errors import UserError
from runner.params.training import EpisodicTraining


def samplers(split: Split, settings: EpisodicTraining) -> list[fewshot.EpisodeSampler]:
    """The episode samplers of the training classes and of the validation classes."""
    found = []
    for part, clips, queries in (("train", split.train, settings.queries), ("val", split.val, 1)):
        shape = {"way": settings.way, "shot": settings.shot, "queries": queries, "seed": settings.seed}
        try:
            found.append(fewshot.EpisodeSampler([clip.label for clip in clips], **shape, groups=None))
        except fewshot.EpisodeError as error:
            raise UserError(f"the {part} classes: {error}") from error
    return found
