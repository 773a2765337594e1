"""Few-shot evaluation: each clip is embedded and encoded once, for every shot count and both protocols."""

from dataclasses import dataclass

import numpy as np

import fewshot
from fewshot.features import apply
from fewshot.support.unlabelled import MOST_CLIPS
from runner.annotations.text import loosely
from runner.datasets.clips import Dataset
from runner.datasets.splits import Split
from runner.errors import UserError, some
from runner.evaluation.held_out import held_out
from runner.evaluation.results import Result, Score, Tested
from runner.evaluation.samplers import Protocol, episode_samplers
from runner.machine import Machine
from runner.models.checkpoint import Checkpoint
from runner.models.embedding import Embedded, Embedder
from runner.params import Decoding, Evaluate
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
) -> EpisodicRun:
    """Scores a few-shot model on those of the split's test clips that it hasn't seen.

    With a `pool` of unlabelled clips it is semi-supervised and, where sources are known, source-disjoint.
    """
    head, test = checkpoint.head.to(machine.device), held_out(checkpoint.record, dataset, split)
    notes = [*test.notes, *dataset.notes, *split.notes]
    strict = pool is not None
    episode_samplers(test.clips, settings, notes, strict=strict)  # refuses before the long work
    embedder, unlabelled = Embedder(checkpoint, machine, decoding), 0
    if pool:
        head, unlabelled = _with_pool(checkpoint, embedder, pool)
        notes = [
            f"Semi-supervised: the model also saw {unlabelled} unlabelled clips of {pool.name}.",
            *pool.notes,
            *notes,
        ]
        if unreadable := len(pool.clips) - unlabelled:
            notes.append(f"Unreadable unlabelled clips left out: {unreadable}.")
    embedded = embedder.embed(test.clips)
    samplers, warnings = episode_samplers(embedded.clips, settings, notes, strict=strict)
    evaluator = fewshot.Evaluator(head, apply(lambda part: part.to(machine.device), embedded.features))
    own = list(samplers)[machine.rank :: machine.world]
    with progress_bar("Episodes", len(own) * settings.episodes) as advance:
        shares = machine.gather(
            {key: evaluator.run(samplers[key], settings.episodes, advance) for key in own}
        )
    outcomes = {key: share[key] for key in samplers for share in shares if key in share}
    tested = Tested.of(dataset, split, embedded.clips, embedded.unreadable)
    trained_on = set(map(loosely, checkpoint.record.classes))
    if seen := [label for label in tested.classes if loosely(label) in trained_on]:
        warnings.append(f"The model was trained on some of these classes: {some(seen)}.")
    result = Result.of(
        checkpoint,
        tested,
        [*warnings, *notes],
        results=[_score(outcome, *key, tested.classes) for key, outcome in outcomes.items()],
        leaks=test.leaks,
        unlabelled=unlabelled,
        seed=settings.seed,
        machine=machine.describe() | {"precision": embedder.precision},
    )
    return EpisodicRun(result, embedded, outcomes)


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
