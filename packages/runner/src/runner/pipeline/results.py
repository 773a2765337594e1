"""Scoring one model of a project: each of its seeds, on the validation classes and on every test set."""

from collections.abc import Iterator
from pathlib import Path

from runner.evaluation.episodic import evaluate_episodes, validation_scores
from runner.evaluation.results import Result
from runner.evaluation.supervised import evaluate_classifier
from runner.files import write_json
from runner.machine import Machine
from runner.models.catalog import open_model
from runner.models.checkpoint import Checkpoint
from runner.models.words import Names
from runner.pipeline.workspace import Job, Workspace
from runner.project import MODELS, RESULT, RESULTS, TEST_SETS, seed_folders


def write_results(job: Job, workspace: Workspace, machine: Machine, root: Path) -> Iterator[Result]:
    """Writes results/NAME as if the project were at `root`. The first process yields what it writes."""
    names = workspace.names(job, machine)
    for trained in seed_folders(MODELS, job.name, workspace.params).values():
        checkpoint, folder = open_model(trained), root / RESULTS / trained.relative_to(MODELS)
        if job.model.task == "supervised":
            results = {RESULT: evaluate_classifier(checkpoint, job.dataset, job.split, machine, job.data)}
        else:
            # Only the first seed gets figures. They would show nothing of what names add.
            has_figures = machine.rank == 0 and trained.parent == MODELS and not names
            results = _few_shot(checkpoint, job, workspace, machine, names, folder if has_figures else None)
        for name, result in results.items() if machine.rank == 0 else ():
            write_json(folder / name, result.model_dump(mode="json"))
            yield result


def _few_shot(
    checkpoint: Checkpoint,
    job: Job,
    workspace: Workspace,
    machine: Machine,
    names: Names | None,
    figures: Path | None,
) -> dict[str, Result]:
    """The results by their files' names. Figures of the main test set go in the folder `figures`."""
    settings = workspace.params.evaluate
    run = evaluate_episodes(checkpoint, job.dataset, job.split, settings, machine, job.data, names=names)
    if figures:
        from runner.evaluation.figures import write_figures

        write_figures(run, checkpoint, job.data, figures)
    validation = validation_scores(checkpoint, job.split.val, settings, machine, job.data, names)
    results = {RESULT: run.result.model_copy(update={"validation": validation})}
    for name, (dataset, split) in workspace.test_sets.items():
        data = workspace.params.test_sets[name]
        other = evaluate_episodes(checkpoint, dataset, split, settings, machine, data, names=names)
        results[f"{TEST_SETS}/{name}.json"] = other.result
    return results
