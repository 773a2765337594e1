"""Few-shot evaluation: each clip is embedded and encoded once, for every shot count and both protocols."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

import fewshot
from fewshot.features import apply
from fewshot.support.unlabelled import MOST_CLIPS
from runner.annotations.text import loosely
from runner.datasets.clips import Clip, Dataset, classes_of
from runner.datasets.splits import Split
from runner.errors import UserError, some
from runner.evaluation.held_out import held_out
from runner.evaluation.independence import backbone_plugins, check_backbone, refusing_leaks
from runner.evaluation.results import Result, Score, Tested, UsedNames
from runner.evaluation.samplers import Protocol, episode_samplers
from runner.machine import Machine
from runner.models.checkpoint import Checkpoint
from runner.models.embedding import Embedded, Embedder
from runner.models.words import Names
from runner.notes import Note
from runner.params import Decoding, Evaluate, FewShotModel
from runner.progress import progress_bar


@dataclass(frozen=True)
class EpisodicRun:
    """A result, with the clips' features and every episode's outcome, by shots and protocol."""

    result: Result
    embedded: Embedded
    outcomes: dict[Protocol, fewshot.Evaluation]


def evaluate_episodes(
    checkpoint: Checkpoint,
    dataset: Dataset,
    split: Split,
    settings: Evaluate,
    machine: Machine,
    decoding: Decoding | None = None,
    pool: Dataset | None = None,
    names: Names | None = None,
) -> EpisodicRun:
    """Scores a few-shot model on those of the split's test clips that it hasn't seen.

    With a `pool` of unlabelled clips it is semi-supervised and, where sources are known, source-disjoint.
    With `names`, the classes' names are used too, and the result is marked.
    """
    head, test = checkpoint.head.to(machine.device), held_out(checkpoint.record, dataset, split)
    notes = [*test.notes, *dataset.notes, *split.notes]
    strict = pool is not None
    episode_samplers(test.clips, settings, notes, strict=strict)  # refuses before the long work
    network = cast(FewShotModel, checkpoint.record.model).network
    if backbone_plugins(network):
        check_backbone(checkpoint.backbone(), network, machine.device)
    embedder, unlabelled = Embedder(checkpoint, machine, decoding), 0
    if pool:
        head, unlabelled = _with_pool(checkpoint, embedder, pool)
        notes = [*_pool_notes(pool, unlabelled), *notes]
    if names:
        embedder, notes = names.extend(embedder), [Note("uses-names", names.mark), *names.notes, *notes]
    embedded = embedder.embed(test.clips)
    samplers, warnings = episode_samplers(embedded.clips, settings, notes, strict=strict)
    outcomes = _run_episodes(head, embedded, samplers, settings.episodes, machine, names)
    tested = Tested.of(dataset, split, embedded.clips, embedded.unreadable)
    trained_on = set(map(loosely, checkpoint.record.classes))
    if seen := [label for label in tested.classes if loosely(label) in trained_on]:
        warnings.append(
            Note("seen-classes", f"The model was trained on some of these classes: {some(seen)}.")
        )
    result = Result.of(
        checkpoint,
        tested,
        [*warnings, *notes],
        results=[_score(outcome, *key, tested.classes) for key, outcome in outcomes.items()],
        leaks=test.leaks,
        unlabelled=unlabelled,
        names=names and UsedNames(model=names.model, texts={one: names.texts[one] for one in tested.classes}),
        seed=settings.seed,
        machine=machine.describe() | {"precision": embedder.precision},
    )
    return EpisodicRun(result, embedded, outcomes)


def validation_scores(
    checkpoint: Checkpoint,
    clips: Sequence[Clip],
    settings: Evaluate,
    machine: Machine,
    decoding: Decoding,
    names: Names | None = None,
) -> list[Score]:
    """Scores a few-shot model on the validation `clips`, for choosing between settings.

    The episodes are like the test's, as far as the clips can fill them: with fewer classes, the way is lower,
    and a shot count that needs more clips than the smallest class has is left out.
    """
    embedder = Embedder(checkpoint, machine, decoding)
    embedded = (names.extend(embedder) if names else embedder).embed(clips)
    sizes = Counter(clip.label for clip in embedded.clips)
    shots = tuple(shot for shot in settings.shots if shot < min(sizes.values(), default=0))
    if len(sizes) < 2 or not shots:
        return []
    settings = settings.model_copy(update={"way": min(settings.way, len(sizes)), "shots": shots})
    samplers, _ = episode_samplers(embedded.clips, settings)
    head = checkpoint.head.to(machine.device)
    outcomes = _run_episodes(head, embedded, samplers, settings.episodes, machine, names)
    return [_score(outcome, *key, classes_of(embedded.clips)) for key, outcome in outcomes.items()]


def _run_episodes(
    head: fewshot.Head,
    embedded: Embedded,
    samplers: dict[Protocol, fewshot.EpisodeSampler],
    episodes: int,
    machine: Machine,
    names: Names | None,
) -> dict[Protocol, fewshot.Evaluation]:
    """The outcomes of each sampler's episodes. Processes share the samplers."""
    features = apply(lambda part: part.to(machine.device), embedded.features)
    with refusing_leaks():
        evaluator = fewshot.Evaluator(head, features, names=names.features if names else None)
    own = list(samplers)[machine.rank :: machine.world]
    with progress_bar("Episodes", len(own) * episodes) as advance:
        shares = machine.gather({key: evaluator.run(samplers[key], episodes, advance) for key in own})
    return {key: share[key] for key in samplers for share in shares if key in share}


def _pool_notes(pool: Dataset, used: int) -> Iterator[str]:
    yield Note(
        "semi-supervised", f"Semi-supervised: the model also saw {used} unlabelled clips of {pool.name}."
    )
    yield from pool.notes
    if unreadable := len(pool.clips) - used:
        yield Note("unreadable", f"Unreadable unlabelled clips left out: {unreadable}.")


def _with_pool(checkpoint: Checkpoint, embedder: Embedder, pool: Dataset) -> tuple[fewshot.Head, int]:
    """The model's head helped by the pool, and how many of its clips could be read."""
    if not isinstance(checkpoint.head, fewshot.Ridge):
        raise UserError(
            f"unlabelled clips need the ridge head, which {checkpoint.record.name} lacks; give --head ridge"
        )
    if len(pool.clips) > MOST_CLIPS:
        raise UserError(
            f"at most {MOST_CLIPS:,} unlabelled clips can be used, but {pool.name} has {len(pool.clips):,}"
        )
    embedded = embedder.embed(pool.clips)
    if len(embedded.clips) < 2:
        raise UserError(
            f"at least 2 unlabelled clips are needed, but {len(embedded.clips)} of {pool.name} can be read"
        )
    features = apply(lambda part: part.to(embedder.machine.device), embedded.features)
    return fewshot.WithUnlabelled(checkpoint.head, features), len(embedded.clips)


def _score(outcome: fewshot.Evaluation, shot: int, protocol: str, classes: list[str]) -> Score:
    order = [outcome.classes.index(label) for label in classes]
    return Score(
        way=outcome.support.shape[1],
        shot=shot,
        protocol=protocol,
        episodes=len(outcome.support),
        accuracy=outcome.accuracy,
        ci95=outcome.ci95,
        per_class=outcome.per_class,
        confusion=outcome.confusion[np.ix_(order, order)].tolist(),
    )
