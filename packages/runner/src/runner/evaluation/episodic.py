"""Few-shot evaluation: each clip is embedded and encoded once, for every shot count and both protocols."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import fewshot
from fewshot.features import apply
from runner.datasets.clips import Clip, Dataset, classes_of
from runner.datasets.splits import source_units
from runner.datasets.text import loosely
from runner.errors import UserError, some
from runner.evaluation.results import Result, Score, Tested
from runner.files import as_text, atomic
from runner.machine import Machine
from runner.models.checkpoint import Checkpoint
from runner.models.embedding import Embedded, Embedder
from runner.params import Decoding, Evaluate
from runner.progress import progress_bar

Samplers = dict[tuple[int, str], fewshot.EpisodeSampler]  # by shot and protocol


@dataclass(frozen=True)
class EpisodicRun:
    result: Result
    embedded: Embedded
    outcomes: dict[tuple[int, str], fewshot.Evaluation]

    def export(self, path: Path) -> None:
        """A CSV row for each clip of each episode; a query's has the class that it was given."""
        with atomic(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["model", "shot", "protocol", "episode", "role", "video", "label", "predicted"])
            cells = [(as_text(clip.name), as_text(clip.label)) for clip in self.embedded.clips]
            for (shot, protocol), outcome in self.outcomes.items():
                for episode, support in enumerate(outcome.support):
                    start = (self.result.model, shot, protocol, episode)
                    writer.writerows((*start, "support", *cells[index], "") for index in support.flat)
                    asked = zip(outcome.query[episode].flat, outcome.predicted[episode].flat, strict=True)
                    writer.writerows(
                        (*start, "query", *cells[i], as_text(outcome.classes[n])) for i, n in asked
                    )


def evaluate_episodes(
    checkpoint: Checkpoint,
    dataset: Dataset,
    clips: Sequence[Clip],
    settings: Evaluate,
    machine: Machine,
    decoding: Decoding | None = None,
) -> EpisodicRun:
    """Scores a few-shot model on `clips`, the part of `dataset` to test."""
    head = checkpoint.few_shot().head.to(machine.device)
    episode_samplers(clips, settings)  # an episode that can't be filled is refused before the long work
    embedded = Embedder(checkpoint, machine, decoding).embed(clips)
    samplers, warnings = episode_samplers(embedded.clips, settings)
    evaluator = fewshot.Evaluator(head, apply(lambda part: part.to(machine.device), embedded.features))
    own = list(samplers)[machine.rank :: machine.world]
    with progress_bar("Episodes", len(own) * settings.episodes) as advance:
        shares = machine.gather(
            {key: evaluator.run(samplers[key], settings.episodes, advance) for key in own}
        )
    outcomes = {key: share[key] for key in samplers for share in shares if key in share}
    tested = Tested.of(dataset, embedded.clips, embedded.unreadable)
    trained_on = set(map(loosely, checkpoint.record.classes))
    if seen := [label for label in tested.classes if loosely(label) in trained_on]:
        warnings.append(f"The model was trained on some of these classes: {some(seen)}.")
    result = Result(
        model=checkpoint.record.name,
        results=[_score(outcome, *key, tested.classes) for key, outcome in outcomes.items()],
        warnings=warnings,
        data=tested,
        seed=settings.seed,
        machine=machine.describe(),
        checkpoint=checkpoint.record,
    )
    return EpisodicRun(result, embedded, outcomes)


def episode_samplers(clips: Sequence[Clip], settings: Evaluate) -> tuple[Samplers, list[str]]:
    """Source-disjoint ones too where sources are known, and a warning for each that can't be filled."""
    labels, samplers, warnings = [clip.label for clip in clips], {}, []
    protocols: dict[str, list[str] | None] = {"standard": None}
    if any(clip.source for clip in clips):
        protocols["source-disjoint"] = list(map(source_units(clips), clips))
    for shot in sorted(set(settings.shots)):
        for protocol, groups in protocols.items():
            try:
                samplers[shot, protocol] = fewshot.EpisodeSampler(
                    labels, way=settings.way, shot=shot, seed=settings.seed, groups=groups
                )
            except fewshot.EpisodeError as error:
                if groups is None:
                    raise UserError(f"the test classes ({some(classes_of(clips))}): {error}") from error
                warnings.append(f"Not scored: {error}.")
    return samplers, warnings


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
