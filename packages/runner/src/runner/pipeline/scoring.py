"""Any model on any data, as `runner eval` scores it. Bad arguments are refused before torch is imported."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from runner.datasets.clips import Dataset, classes_of
from runner.datasets.loading import load_dataset
from runner.datasets.splits import Split, split_clips
from runner.errors import UserError
from runner.evaluation.pool import load_pool
from runner.evaluation.results import Result
from runner.evaluation.samplers import episode_samplers
from runner.files import refuse_overwriting
from runner.models.names import DEFAULT, RECOGNIZER, check_head_name, find_model
from runner.models.record import FORMAT, ModelRecord
from runner.models.words_texts import class_texts
from runner.notes import Note
from runner.params import Data, Evaluate, FewShotModel, Params, SupervisedModel, read_stored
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
    machine: "Machine | None" = None,
    *,
    head: str | None = None,
    project: Params | None = None,
    export: Path | None = None,
    overwrite: bool = False,
    unlabelled: str | Path | None = None,
    names: bool | str | Path = False,
) -> Result:
    """Scores a model on `data`: a few-shot one on the test classes or, where there is no split, on all.

    Args:
        model: what `--model` takes. By default `default`, or the project's own.
        settings: the episodes. A classifier has none.
        head: replaces the model's head with one that needs no training.
        project: its held-out classes are the ones to score.
        export: a CSV file to write every episode to.
        overwrite: replace that file even if fewmotion didn't write it.
        unlabelled: a folder of clips without labels, for the ridge head to learn from too.
        names: True to use the classes' names too, or a file with the columns label and description.
    """
    from runner.machine import Machine

    scoring = Scoring.prepare(
        data,
        model,
        settings,
        head=head,
        project=project,
        export=export,
        overwrite=overwrite,
        unlabelled=unlabelled,
        names=names,
    )
    return scoring.run(machine or Machine.choose())


@dataclass(frozen=True)
class Scoring:
    """`score` in two steps: `prepare` checks all that it can without torch, and `run` does the work."""

    data: Data
    dataset: Dataset
    split: Split
    model: str | Path
    head: str | None
    settings: Evaluate | None  # None for a classifier
    export: Path | None = None
    overwrite: bool = False
    pool: Dataset | None = None
    names: bool | str | Path = False

    @classmethod
    def prepare(
        cls,
        data: Data,
        model: str | Path | None,
        settings: Evaluate | None,
        *,
        head: str | None,
        project: Params | None,
        export: Path | None,
        overwrite: bool,
        unlabelled: str | Path | None,
        names: bool | str | Path,
        episode_options: Collection[str] = (),
    ) -> Self:
        """Takes what `score` does, and the names of the options that the user gave for episodes."""
        model = model or (MODELS / _main_model(project) if project else DEFAULT)
        folder = find_model(model)
        if project and folder and folder.parts[:1] == MODELS.parts:  # score it as the pipeline does
            names = names or getattr(project.models.get(folder.parts[1]), "names", False)
        check_head_name(head)
        record = folder and read_stored(ModelRecord, folder / RECORD, FORMAT)
        own = record.model if record else FewShotModel()
        if record and not isinstance(own, FewShotModel | SupervisedModel):
            raise UserError(
                f"{record.name} is a pre-trained backbone; name it as a model's `weights`, and score that"
            )
        options = {"--head": head, "--export": export, "--unlabelled": unlabelled, "--names": names or None}
        unused = [*episode_options, *(name for name, value in options.items() if value is not None)]
        if record and isinstance(own, SupervisedModel) and unused:
            raise UserError(
                f"{record.name} is a classifier, so it has no episodes; leave out {', '.join(unused)}"
            )
        if folder and (folder / RECOGNIZER).exists():
            text = f"Only the backbone and the head of {model} are scored, not its examples or its region."
            say(Note("unused-examples", text))
        inputs = [data.videos, data.splits, data.video, data.video_folder, folder, unlabelled]
        refuse_overwriting(export, [*inputs, _descriptions(names)], overwrite=overwrite)
        workspace = Workspace(project.model_copy(update={"data": data})) if project else None
        dataset = workspace.dataset if workspace else load_dataset(data)
        if isinstance(own, SupervisedModel):
            job = Job(str(model), own, data, dataset, split_clips(dataset, own.split, own.classes))
            job = job.readable() if project else job
            return cls(data, job.dataset, job.split, model, None, None)
        if workspace and isinstance(own, FewShotModel):
            job = workspace.job(str(model), own).readable()
            dataset, split = job.dataset, job.split
        else:
            split = listed_split(dataset)
        settings = settings or Evaluate()
        episode_samplers(split.test, settings, dataset.notes, strict=unlabelled is not None)
        if names:
            class_texts(classes_of(split.test), _descriptions(names))  # refuses bad texts
        pool = None if unlabelled is None else load_pool(unlabelled, dataset, split.test)
        return cls(data, dataset, split, model, head, settings, export, overwrite, pool, names)

    def run(self, machine: "Machine") -> Result:
        """Scores the model, and writes the episodes if they were asked for."""
        from runner.evaluation.episodic import evaluate_episodes
        from runner.evaluation.export import export_episodes
        from runner.evaluation.supervised import evaluate_classifier
        from runner.models.catalog import open_model
        from runner.models.words import Names

        checkpoint = open_model(self.model, self.head)
        if self.settings is None:
            return evaluate_classifier(checkpoint, self.dataset, self.split, machine, self.data)
        classes, descriptions = classes_of(self.split.test), _descriptions(self.names)
        names = Names(classes, descriptions, machine=machine, decoding=self.data) if self.names else None
        run = evaluate_episodes(
            checkpoint, self.dataset, self.split, self.settings, machine, self.data, self.pool, names
        )
        if self.export and machine.rank == 0:
            export_episodes(run, self.export, overwrite=self.overwrite)
        return run.result


def _descriptions(names: bool | str | Path) -> str | Path | None:
    return None if isinstance(names, bool) else names


def _main_model(project: Params) -> str:
    """The first few-shot model that trains, or failing that the first model."""
    learned = (
        name for name, model in project.models.items() if isinstance(model, FewShotModel) and trains(model)
    )
    return next(learned, next(iter(project.models)))
