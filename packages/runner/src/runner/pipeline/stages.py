"""The stages that do the work. Each imports what it alone needs."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from runner.datasets.workers import refuse_unreadable
from runner.errors import some
from runner.files import write_json, write_text
from runner.params import Params
from runner.params.schema import trains
from runner.pipeline.launch import is_worker
from runner.pipeline.ownership import refuse_foreign, replacing, shield_from_dvc, with_seeds
from runner.pipeline.runs import Run, Training
from runner.pipeline.workspace import Job, Workspace
from runner.progress import say
from runner.project import (
    METRICS,
    MODELS,
    PLOTS,
    PRETRAINED,
    REPORT,
    RESULT,
    RESULTS,
    SKIPPED,
    seed_folders,
)

if TYPE_CHECKING:
    from runner.evaluation.results import Result
    from runner.machine import Machine

Delegate = Callable[[], None]

_PRETRAINED_README = "With a `pretrain` section in params.yaml, its checkpoint goes here.\n"


def preprocess(workspace: Workspace) -> None:
    """Checks every clip, and decodes those that training reads. It does all it can before it fails."""
    from runner.datasets.check import check_dataset

    workers, jobs = workspace.params.hardware.workers, workspace.all_jobs()
    skipped: dict[str, str] = {}
    for data, dataset in {job.data: job.dataset for job in jobs}.items():
        findings, own = check_dataset(dataset, data, workers), [job for job in jobs if job.data == data]
        unreadable = dict(findings.unreadable)
        for job in own:
            if trains(job.model):
                split = job.split.without(unreadable)
                unreadable |= job.store.prepare([*split.train, *split.val], data, workers)
        refuse_unreadable(unreadable, data)
        skipped |= {clip.key: unreadable[clip.name] for clip in dataset.clips if clip.name in unreadable}
        say(f"{dataset.name}: {findings.clips} clips of {len(findings.classes)} classes")
        if unreadable:
            say(f"Skipped, since they can't be read ({len(unreadable)}): {some(unreadable, 4)}")
        for note in dict.fromkeys([*dataset.notes, *(note for job in own for note in job.split.notes)]):
            say(note)
    write_json(SKIPPED, skipped)


def pretrain(workspace: Workspace, delegate: Delegate | None = None) -> None:
    """Pre-trains, as `train` does. DVC has no optional stages, so the folder is made in any case."""
    if job := workspace.pretraining:
        shared = {"handling": getattr(job.model, "test_classes", None), "classes": list(job.shared_classes)}
        _train([job], workspace.params, delegate, test_classes=shared, data_notes=job.dataset.notes)
    else:
        with replacing(PRETRAINED) as root:
            write_text(root / PRETRAINED / "README.txt", _PRETRAINED_README)


def train(workspace: Workspace, names: Sequence[str] = (), delegate: Delegate | None = None) -> None:
    """Trains each seed of these models, or of all, unless an earlier run of it still holds.

    `delegate` is called if there is training to do. It may hand the stage to other processes, and exit.
    """
    _train(workspace.jobs(names), workspace.params, delegate)


def evaluate(workspace: Workspace, names: Sequence[str] = ()) -> Iterator["Result"]:
    """Writes the results of each seed of these models, or of all, and yields them."""
    from runner.machine import Machine

    jobs = [job.readable() for job in workspace.jobs(names)]
    refuse_foreign(folder for job in jobs for folder in with_seeds(RESULTS / job.name))
    machine = Machine.choose(workspace.params.hardware).claim()
    for job in jobs:
        shield_from_dvc(MODELS / job.name)
        seeds = seed_folders(RESULTS, job.name, workspace.params).values()
        folders = {*with_seeds(RESULTS / job.name), *seeds} if machine.rank == 0 else ()
        with replacing(*folders) as root:
            results = list(_evaluate(job, workspace.params, machine, root))
        yield from results


def report(params: Params) -> Path:
    """Writes the report, the metrics and the plots, and returns the page's path."""
    from runner.report.writing import write_report

    with replacing(REPORT, PLOTS, METRICS) as root:
        page = write_report(params, root).relative_to(root)
    for kind in ("curves", "shots"):  # dvc.yaml names both, even where there is nothing to plot
        (PLOTS / kind).mkdir(parents=True, exist_ok=True)
    return page


def _train(jobs: Sequence[Job], params: Params, delegate: Delegate | None, **notes: object) -> None:
    stages = [Training.of(job, params) for job in jobs]
    if not is_worker():
        refuse_foreign(folder for stage in stages for folder in with_seeds(stage.output))
        for stage in stages:
            stage.begin()
    unfinished = [stage.unfinished() for stage in stages]
    if not any(unfinished):
        for stage in stages if os.environ.get("RANK", "0") == "0" else ():
            stage.publish()
        return
    if delegate:
        delegate()
    from runner.machine import Machine

    machine = Machine.choose(params.hardware).claim()
    machine.gather(None)  # every process has seen what is unfinished before the first finishes any of it
    for stage, runs in zip(stages, unfinished, strict=True):
        for run in runs:
            _train_run(run, machine, notes)
        if machine.rank == 0:
            stage.publish()
            say(f"Saved {stage.output}")


def _train_run(run: Run, machine: "Machine", notes: dict[str, Any]) -> None:
    from runner.training.run import train_model

    job = run.job.readable()
    if not run.alone:
        say(f"{job.name}, seed {job.model.train.seed}")
    options: dict[str, Any] = {"resume": run.resume, "live": run.live, "dataset": job.dataset.name, **notes}
    train_model(job.name, job.model, job.split, job.store, machine, run.scratch, **options)
    if machine.rank == 0:
        run.finish()


def _evaluate(job: Job, params: Params, machine: "Machine", root: Path) -> Iterator["Result"]:
    """Writes each seed's results, as if the project were at `root`. Only the first seed gets figures."""
    from runner.evaluation.episodic import evaluate_episodes
    from runner.evaluation.supervised import evaluate_classifier
    from runner.models.catalog import open_model

    for trained in seed_folders(MODELS, job.name, params).values():
        checkpoint, folder = open_model(trained), root / RESULTS / trained.relative_to(MODELS)
        if job.model.task == "supervised":
            result = evaluate_classifier(checkpoint, job.dataset, job.split, machine, job.data)
        else:
            run = evaluate_episodes(checkpoint, job.dataset, job.split, params.evaluate, machine, job.data)
            result = run.result
            if machine.rank == 0 and trained.parent == MODELS:
                from runner.evaluation.figures import write_figures

                write_figures(run, checkpoint, job.data, folder)
        if machine.rank == 0:
            write_json(folder / RESULT, result.model_dump(mode="json"))
            yield result
