"""Finding what would stop a stage, before any stage runs. Checks that need torch come last, and run once."""

import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from runner import __version__
from runner.errors import UserError
from runner.evaluation.samplers import episode_samplers
from runner.files import digest, write_text
from runner.models.record import FORMAT, ModelRecord
from runner.params import FewShotModel, Hardware, Params, Pretrain, read_stored
from runner.params.schema import trains
from runner.pipeline.provenance import names_input, planned_inputs, settings_of, starting_weights
from runner.pipeline.runs import Training
from runner.pipeline.workspace import Job, Workspace
from runner.progress import track
from runner.project import CHECKED_DEVICE, PRETRAINED, RECORD, REHEARSALS
from runner.training.samplers import samplers


def check_project(workspace: Workspace) -> None:
    """Raises a UserError unless episodes can be filled, the device works, and each network can train."""
    params, jobs = workspace.params, workspace.all_jobs()
    for job in jobs:
        with _naming(job.name):
            _check_sizes(job, params)
            if starting_weights(job.model) == str(PRETRAINED):
                _check_pretraining(job, workspace)
    for name, (dataset, split) in workspace.test_sets.items():
        with _naming(f"test_sets.{name}"):
            episode_samplers(split.test, params.evaluate, dataset.notes)
    _check_device(params.hardware)
    new = {file: job for job in jobs if not (file := _rehearsed_mark(job, params)).exists()}
    for file, job in track(new.items(), "Trying the models", len(new)):
        from runner.pipeline.rehearsal import rehearse

        with _naming(job.name):
            rehearse(job, workspace)
        write_text(file, "")


def _rehearsed_mark(job: Job, params: Params) -> Path:
    """The empty file which says that this release has rehearsed the job. A model's seeds share one."""
    settings = settings_of(job.model) | {"train.seed": None}
    inputs = planned_inputs(job, params.hardware.precision)
    return REHEARSALS / digest(settings, inputs, names_input(job.model), __version__)


@contextmanager
def _naming(name: str) -> Iterator[None]:
    """Starts the message of the block's UserError with `name`."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{name}: {error}") from error


def _check_sizes(job: Job, params: Params) -> None:
    """Episodes must have enough clips, and a step must have a share for every process."""
    model, processes = job.model, params.hardware.processes * params.hardware.nodes
    if not isinstance(model, FewShotModel):
        if (size := model.train.batch_size) < 2 * processes:
            raise UserError(f"{processes} processes need a batch_size of {2 * processes} or more, got {size}")
        return
    episode_samplers(job.split.test, params.evaluate, [*job.dataset.notes, *job.split.notes])
    if not trains(model):
        return
    samplers(job.split, model.train)
    if (per_step := model.train.episodes_per_step) < processes:
        raise UserError(f"{processes} processes need as many episodes_per_step or more, got {per_step}")


def _check_pretraining(job: Job, workspace: Workspace) -> None:
    """The weights that pre-training will give must fit the model that starts from them."""
    if not workspace.pretraining or not isinstance(job.model, FewShotModel):
        raise UserError("`weights: pretrained` is for few-shot models, and needs a `pretrain` section")
    kept = Training.of(workspace.pretraining, workspace.params).runs[0].finished()
    earlier = read_stored(ModelRecord, kept / RECORD, FORMAT).model if kept else workspace.pretraining.model
    assert isinstance(earlier, Pretrain)
    ours, theirs = job.model.network, earlier.network
    keys = ["backbone", "width"]
    if (ours.me and theirs.me) or (ours.ifme and theirs.ifme):
        keys += ["reduction", *ours.model_fields_set & {"excitation"}]  # unless given, it is taken over
    for key in keys:
        if (own := getattr(ours, key)) != (other := getattr(theirs, key)):
            raise UserError(f"its {key} is {own}, but pre-training's is {other}")


def _check_device(hardware: Hardware) -> None:
    """Checks once that this machine has the GPUs that are asked for, unless a launcher runs elsewhere."""
    if hardware.launcher or hardware.device == "cpu" or (hardware.device, hardware.processes) == ("auto", 1):
        return
    place = (platform.node(), os.environ.get("CUDA_VISIBLE_DEVICES"))
    checked = digest(hardware.device, hardware.processes, place)
    if not CHECKED_DEVICE.exists() or CHECKED_DEVICE.read_text() != checked:
        from runner.machine import Machine

        Machine.choose(hardware).check_processes()
        write_text(CHECKED_DEVICE, checked)
