"""The stages that do the work. Each imports what it alone needs."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from runner.datasets.clips import note_naming
from runner.datasets.workers import refuse_unreadable
from runner.files import write_json, write_text
from runner.notes import Note
from runner.params import FewShotModel, Params
from runner.params.backbones import Preset
from runner.params.schema import trains
from runner.pipeline.launch import is_first_process, is_worker
from runner.pipeline.ownership import refuse_foreign, replacing, shield_from_dvc, with_seeds
from runner.pipeline.runs import Run, Training
from runner.pipeline.workspace import Workspace
from runner.progress import say
from runner.project import (
    METRICS,
    MODELS,
    PLOTS,
    PRETRAINED,
    REPORT,
    RESULTS,
    SKIPPED,
    seed_folders,
)

if TYPE_CHECKING:
    from runner.evaluation.results import Result
    from runner.machine import Machine

Delegate = Callable[[], None]  # hands a stage over to other processes, if any are wanted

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
        say(Note("dataset", f"{dataset.name}: {findings.clips} clips of {len(findings.classes)} classes"))
        if unreadable:
            say(note_naming(Note("unreadable", "Skipped, since they can't be read"), list(unreadable)))
        say(*dict.fromkeys([*dataset.notes, *(note for job in own for note in job.split.notes)]))
    write_json(SKIPPED, skipped)


def pretrain(workspace: Workspace, delegate: Delegate | None = None) -> None:
    """Pre-trains, as `train` does. DVC has no optional stages, so the folder is made in any case."""
    if job := workspace.pretraining:
        shared = {"handling": getattr(job.model, "test_classes", None), "classes": list(job.shared_classes)}
        _train(
            [Training.of(job, workspace.params)],
            workspace,
            delegate,
            test_classes=shared,
            data_notes=job.dataset.notes,
        )
    else:
        with replacing(PRETRAINED) as root:
            write_text(root / PRETRAINED / "README.txt", _PRETRAINED_README)


def train(workspace: Workspace, names: Sequence[str] = (), delegate: Delegate | None = None) -> None:
    """Trains each seed of these models, or of all, unless an earlier run of it still holds.

    A name such as `hme/seed-1` stands for that seed alone, and other seeds may be training meanwhile.
    `delegate` is called if there is training to do. It may hand the stage to other processes, and exit.
    """
    asked = [name.strip("/").partition("/") for name in dict.fromkeys(names or workspace.params.models)]
    stages = [Training.of(workspace.jobs([name])[0], workspace.params, seed) for name, _, seed in asked]
    _train(stages, workspace, delegate)


def evaluate(workspace: Workspace, names: Sequence[str] = ()) -> Iterator["Result"]:
    """Writes the results of each seed of these models, or of all, and yields them."""
    from runner.machine import Machine
    from runner.pipeline.results import write_results

    jobs = [job.readable() for job in workspace.jobs(names)]
    refuse_foreign(folder for job in jobs for folder in with_seeds(RESULTS / job.name))
    machine = Machine.choose(workspace.params.hardware).claim()
    for job in jobs:
        shield_from_dvc(MODELS / job.name)
        seeds = seed_folders(RESULTS, job.name, workspace.params).values()
        folders = {*with_seeds(RESULTS / job.name), *seeds} if machine.rank == 0 else ()
        with replacing(*folders) as root:
            results = list(write_results(job, workspace, machine, root))
        yield from results


def report(params: Params) -> Path:
    """Writes the report, the metrics and the plots, and returns the page's path."""
    from runner.report.writing import write_report

    with replacing(REPORT, PLOTS, METRICS) as root:
        page = write_report(params, root).relative_to(root)
    for kind in ("curves", "shots"):  # dvc.yaml names both, even where there is nothing to plot
        (PLOTS / kind).mkdir(parents=True, exist_ok=True)
    return page


def _train(
    stages: Sequence[Training], workspace: Workspace, delegate: Delegate | None, **notes: object
) -> None:
    """Trains and publishes what is unfinished. If nothing is, torch is never imported."""
    if not is_worker():
        refuse_foreign(folder for stage in stages for folder in stage.folders)
        for stage in stages:
            stage.begin()
    unfinished = [stage.unfinished() for stage in stages]
    if not any(unfinished):
        for stage in stages if is_first_process() else ():
            stage.publish()
        return
    if delegate:
        delegate()
    from runner.machine import Machine

    machine = Machine.choose(workspace.params.hardware).claim()
    machine.gather(None)  # every process has seen what is unfinished before the first finishes any of it
    for stage, runs in zip(stages, unfinished, strict=True):
        for run in runs:
            _train_run(run, workspace, machine, notes)
        if machine.rank == 0:
            stage.publish()
            say(Note("saved", f"Saved {stage.output}"))


def _train_run(run: Run, workspace: Workspace, machine: "Machine", notes: dict[str, Any]) -> None:
    from runner.training.run import train_model

    job = run.job.readable()
    if not run.only_seed:
        say(Note("training", f"{job.name}, seed {job.model.train.seed}"))
    options: dict[str, Any] = {"resume": run.resume, "live": run.live, "dataset": job.dataset.name, **notes}
    if isinstance(job.model, FewShotModel) and job.model.may_learn_names:
        options["names"] = workspace.names(job, machine)
    if not (isinstance(job.model, FewShotModel) and isinstance(job.model.network.kind, Preset)):
        train_model(job.name, job.model, job.split, job.store, machine, run.scratch, **options)
    elif machine.rank == 0:
        _save_built_in(job.name, job.model, run.scratch)
    if machine.rank == 0:
        run.finish()


def _save_built_in(name: str, model: FewShotModel, folder: Path) -> None:
    """Saves `default`, `fast` or `best` as `--model` gives it today: its settings, which name its weights."""
    from runner.models.catalog import open_built_in
    from runner.models.names import BUILT_IN

    given = model.network.model_dump(exclude_unset=True)
    tuned = BUILT_IN[model.network.backbone]["network"] if model.network.head == "ridge" else {}
    checkpoint = open_built_in(name, {"network": tuned | given})
    checkpoint.record.parameters = sum(weight.numel() for weight in checkpoint.net.parameters())
    checkpoint.save(folder)
