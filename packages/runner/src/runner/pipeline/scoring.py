"""Any model on any data, as `runner eval` scores it. Bad arguments are refused before torch is imported."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import TYPE_CHECKING

from runner.datasets.clips import classes_of
from runner.datasets.loading import load_dataset
from runner.datasets.splits import split_clips
from runner.errors import UserError
from runner.evaluation.pool import load_pool
from runner.evaluation.results import Result
from runner.evaluation.samplers import episode_samplers
from runner.files import refuse_overwriting
from runner.models.names import DEFAULT, RECOGNIZER, check_head_name, find_model
from runner.models.record import FORMAT, ModelRecord
from runner.models.words_texts import class_texts
from runner.notes import Note
from runner.params import Data, Evaluate, FewShotModel, Model, Params, SupervisedModel, read_stored
from runner.params.schema import trains
from runner.pipeline.workspace import Job, Workspace, listed_split
from runner.progress import say
from runner.project import MODELS, RECORD

if TYPE_CHECKING:
    from runner.machine import Machine


def score(
    data: Data,
    model: str | Path | None = None,
    settings: Evaluate | None = None,
    machine: "Machine | Callable[[], Machine] | None" = None,
    *,
    head: str | None = None,
    project: Params | None = None,
    export: Path | None = None,
    overwrite: bool = False,
    unlabelled: str | Path | None = None,
    names: bool | str | Path = False,
    episode_options: Collection[str] = (),
) -> Result:
    """Scores a model on `data`: a few-shot one on the test classes or, where there is no split, on all.

    Args:
        model: what `--model` takes. By default `default`, or the project's own.
        settings: the episodes. A classifier has none.
        machine: where it runs, or a function that gives that once the other arguments are checked.
        head: replaces the model's head with one that needs no training.
        project: its held-out classes are the ones to score.
        export: a CSV file to write every episode to.
        overwrite: replace that file even if fewmotion didn't write it.
        unlabelled: a folder of clips without labels, for the ridge head to learn from too.
        names: True to use the classes' names too, or a file with the columns label and description.
        episode_options: the options that a user gave for `settings`, which are refused for a classifier.
    """
    model = model or (MODELS / _main_model(project) if project else DEFAULT)
    folder = find_model(model)
    if project and folder and folder.parts[:1] == MODELS.parts:  # score it as the pipeline does
        names = names or getattr(project.models.get(folder.parts[1]), "names", False)
    descriptions, settings = None if isinstance(names, bool) else names, settings or Evaluate()
    check_head_name(head)
    options = {"--head": head, "--export": export, "--unlabelled": unlabelled, "--names": names or None}
    given = [*episode_options, *(name for name, value in options.items() if value is not None)]
    own = _stored_model(folder, given) if folder else FewShotModel()
    inputs = [data.videos, data.splits, data.video, data.video_folder, folder, unlabelled, descriptions]
    refuse_overwriting(export, inputs, overwrite=overwrite)
    job = _job(str(model), own, data, project)
    classes = classes_of(job.split.test)
    if isinstance(own, FewShotModel):
        episode_samplers(job.split.test, settings, job.dataset.notes, strict=unlabelled is not None)
    if names:
        class_texts(classes, descriptions)  # refuses bad texts
    pool = None if unlabelled is None else load_pool(unlabelled, job.dataset, job.split.test)
    machine = machine() if callable(machine) else machine

    from runner.evaluation.episodic import evaluate_episodes
    from runner.evaluation.export import export_episodes
    from runner.evaluation.supervised import evaluate_classifier
    from runner.machine import Machine
    from runner.models.catalog import open_model
    from runner.models.words import Names

    checkpoint, machine = open_model(model, head), machine or Machine.choose()
    if isinstance(own, SupervisedModel):
        return evaluate_classifier(checkpoint, job.dataset, job.split, machine, data)
    words = Names(classes, descriptions, machine=machine, decoding=data) if names else None
    run = evaluate_episodes(checkpoint, job.dataset, job.split, settings, machine, data, pool, words)
    if export and machine.rank == 0:
        export_episodes(run, export, overwrite=overwrite)
    return run.result


def _stored_model(folder: Path, episode_options: Collection[str]) -> Model:
    """The settings of the checkpoint in `folder`, if it can be scored with these options."""
    record = read_stored(ModelRecord, folder / RECORD, FORMAT)
    if not isinstance(record.model, FewShotModel | SupervisedModel):
        raise UserError(
            f"{record.name} is a pre-trained backbone; name it as a model's `weights`, and score that"
        )
    if isinstance(record.model, SupervisedModel) and episode_options:
        raise UserError(
            f"{record.name} is a classifier, so it has no episodes; leave out {', '.join(episode_options)}"
        )
    if (folder / RECOGNIZER).exists():
        text = f"Only the backbone and the head of {folder} are scored, not its examples or its region."
        say(Note("unused-examples", text))
    return record.model


def _job(name: str, model: Model, data: Data, project: Params | None) -> Job:
    """The clips and their split: as the project's pipeline has them, or else as the dataset does."""
    if project:
        return Workspace(project.model_copy(update={"data": data})).job(name, model).readable()
    dataset = load_dataset(data)
    if isinstance(model, SupervisedModel):
        return Job(name, model, data, dataset, split_clips(dataset, model.split, model.classes))
    return Job(name, model, data, dataset, listed_split(dataset))


def _main_model(project: Params) -> str:
    """The first few-shot model that trains, or failing that the first model."""
    learned = (
        name for name, model in project.models.items() if isinstance(model, FewShotModel) and trains(model)
    )
    return next(learned, next(iter(project.models)))
