"""Any model on any data, as `runner eval` scores it."""

from pathlib import Path

from runner.datasets.clips import Clip, Dataset
from runner.datasets.loading import load_dataset
from runner.datasets.splits import split_clips
from runner.errors import UserError
from runner.evaluation.episodic import evaluate_episodes
from runner.evaluation.results import Result
from runner.evaluation.supervised import evaluate_classifier
from runner.machine import Machine
from runner.models.catalog import DEFAULT, open_model
from runner.params import Data, Evaluate, FewShotModel, Params, SupervisedModel
from runner.pipeline.workspace import Job, Workspace
from runner.project import MODELS, trains


def score(
    data: Data,
    model: str | Path | None = None,
    settings: Evaluate | None = None,
    machine: Machine | None = None,
    *,
    head: str | None = None,
    project: Params | None = None,
    export: Path | None = None,
) -> Result:
    """A few-shot model is scored on the test classes or, where `data` has no split, on all.

    With `project`, the classes are those that the project holds out, and the model is by default its own.
    """
    machine = machine or Machine.choose()
    workspace = Workspace(project.model_copy(update={"data": data})) if project else None
    dataset = workspace.dataset if workspace else load_dataset(data)
    checkpoint = open_model(model or (MODELS / _main_model(project) if project else DEFAULT), head)
    name, own = checkpoint.record.name, checkpoint.record.model
    if isinstance(own, SupervisedModel):
        if export:
            raise UserError(f"{name} is a classifier, so there are no episodes to export")
        job = Job(name, own, data, dataset, split_clips(dataset, own.split, own.classes))
        job = job.readable() if project else job
        return evaluate_classifier(checkpoint, job.dataset, job.split, machine, data)
    checkpoint.few_shot()
    if workspace and isinstance(own, FewShotModel):
        job = workspace.job(name, own).readable()
        dataset, clips = job.dataset, job.split.test
    else:
        clips = _test_clips(dataset)
    run = evaluate_episodes(checkpoint, dataset, clips, settings or Evaluate(), machine, data)
    if export and machine.rank == 0:
        run.export(export)
    return run.result


def _main_model(project: Params) -> str:
    """The first few-shot model that trains, or failing that the first model."""
    learned = (
        name for name, model in project.models.items() if isinstance(model, FewShotModel) and trains(model)
    )
    return next(learned, next(iter(project.models)))


def _test_clips(dataset: Dataset) -> list[Clip]:
    clips = [clip for clip in dataset.clips if clip.part in (None, "test")]
    if not clips:
        raise UserError(f"{dataset.name} is split, but has no test part")
    return clips
