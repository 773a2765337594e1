"""The stages that do the work. Each imports what it alone needs."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from runner.datasets.workers import refuse_unreadable
from runner.errors import some
from runner.files import write_json, write_text
from runner.pipeline.workspace import Job, Workspace
from runner.progress import say
from runner.project import MODELS, PRETRAINED, RESULT, RESULTS, SKIPPED, seed_folders, trains

if TYPE_CHECKING:
    from runner.evaluation.results import Result


def preprocess(workspace: Workspace) -> None:
    """Checks every clip, and decodes those that training reads. It does all it can before it fails."""
    from runner.datasets.check import check_dataset

    workers, jobs = workspace.params.hardware.workers, workspace.all_jobs()
    skipped: dict[str, str] = {}
    for data, dataset in {job.data: job.dataset for job in jobs}.items():
        findings = check_dataset(dataset, data, workers)
        unreadable = dict(findings.unreadable)
        for job in jobs:
            if job.data == data and trains(job.model):
                split = job.split.without(unreadable)
                unreadable |= job.store.prepare([*split.train, *split.val], data, workers)
        refuse_unreadable(unreadable, data)
        skipped |= {clip.digest: unreadable[clip.name] for clip in dataset.clips if clip.name in unreadable}
        say(f"{dataset.name}: {findings.clips} clips of {len(findings.classes)} classes")
        for what, names in {
            "Skipped, since they can't be read": list(unreadable),
            "Not used, since no list or class holds them": findings.unlisted,
            "The same video twice": [" = ".join(names) for names in findings.duplicates],
            "The same video on both sides of the split": [
                " = ".join(n) for n in findings.crossing_duplicates
            ],
        }.items():
            if names:
                say(f"{what} ({len(names)}): {some(names, 4)}")
    write_json(SKIPPED, skipped)


def pretrain(workspace: Workspace) -> None:
    """DVC has no optional stages, so the folder is made even where there is nothing to pre-train."""
    if job := workspace.pretraining:
        shared = {"handling": getattr(job.model, "test_classes", None), "classes": list(job.shared_classes)}
        _train(job, workspace, PRETRAINED, test_classes=shared)
    write_text(
        PRETRAINED / "README.txt", "With a `pretrain` section in params.yaml, its checkpoint goes here.\n"
    )


def train(workspace: Workspace, names: Sequence[str] = ()) -> None:
    for job in workspace.jobs(names):
        for seed, folder in seed_folders(MODELS, job.name, workspace.params).items():
            _train(job.seeded(seed), workspace, folder)


def evaluate(workspace: Workspace, names: Sequence[str] = ()) -> Iterator["Result"]:
    """Writes each model's folder of results, and yields its result."""
    from runner.evaluation.episodic import evaluate_episodes
    from runner.evaluation.supervised import evaluate_classifier
    from runner.machine import Machine
    from runner.models.catalog import open_model

    machine = Machine.choose(workspace.params.hardware).claim()
    for job in map(Job.readable, workspace.jobs(names)):
        for trained in seed_folders(MODELS, job.name, workspace.params).values():
            checkpoint, folder = open_model(trained), RESULTS / trained.relative_to(MODELS)
            if job.model.task == "supervised":
                result = evaluate_classifier(checkpoint, job.dataset, job.split, machine, job.data)
            else:
                from runner.evaluation.figures import write_figures

                settings = workspace.params.evaluate
                run = evaluate_episodes(checkpoint, job.dataset, job.split.test, settings, machine, job.data)
                result = run.result
                if machine.rank == 0 and folder.parent == RESULTS:
                    write_figures(run, checkpoint, job.data, folder)
            if machine.rank == 0:
                write_json(folder / RESULT, result.model_dump(mode="json"))
                yield result


def _train(job: Job, workspace: Workspace, folder: Path, **notes: object) -> None:
    from runner.machine import Machine
    from runner.training.run import train_model

    job, machine = job.readable(), Machine.choose(workspace.params.hardware).claim()
    train_model(job.name, job.model, job.split, job.store, machine, folder, dataset=job.dataset.name, **notes)
    say(f"Saved {folder}")
