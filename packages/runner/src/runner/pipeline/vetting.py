"""Finding what would stop a stage, before any stage runs."""

from runner.errors import UserError
from runner.evaluation.samplers import episode_samplers
from runner.files import write_json
from runner.machine import Machine
from runner.models.networks import FewShotNet
from runner.models.record import FORMAT, Record
from runner.params import FewShotModel, Params, Pretrain, SupervisedModel, read_stored
from runner.pipeline.provenance import plugins_of, rehearsal_file
from runner.pipeline.rehearsal import rehearse
from runner.pipeline.runs import Training
from runner.pipeline.workspace import Job, Workspace
from runner.progress import track
from runner.project import PRETRAINED, RECORD, trains
from runner.training.episodic import check_freezing, samplers
from runner.training.run import starting_network


def vet(workspace: Workspace) -> None:
    """Raises a UserError unless the device works, episodes can be filled, and each network can train."""
    params, jobs = workspace.params, workspace.all_jobs()
    if not params.hardware.launcher:  # with one, the work is done on other machines than this
        Machine.choose(params.hardware).check_processes()
    for job in track(jobs, "Trying the models", len(jobs)):
        try:
            _check_episodes(job, params)
            _check_pretraining(job, workspace)
            if not (file := rehearsal_file(job, params.hardware.precision)).exists():
                _check_network(job)
                write_json(
                    file, rehearse(job, params) if trains(job.model) or plugins_of(job.model) else None
                )
        except UserError as error:
            raise UserError(f"{job.name}: {error}") from error


def _check_episodes(job: Job, params: Params) -> None:
    if not isinstance(model := job.model, FewShotModel):
        return
    episode_samplers(job.split.test, params.evaluate)
    if trains(model):
        samplers(job.split, model.train)
        processes = params.hardware.processes * params.hardware.nodes
        if (per_step := model.train.episodes_per_step) < processes:
            raise UserError(f"{processes} processes need as many episodes_per_step or more, got {per_step}")


def _check_pretraining(job: Job, workspace: Workspace) -> None:
    """The weights that pre-training will give must fit the model that starts from them."""
    if isinstance(job.model, SupervisedModel) or job.model.network.weights != str(PRETRAINED):
        return
    if not workspace.pretraining or not isinstance(job.model, FewShotModel):
        raise UserError("`weights: pretrained` is for few-shot models, and needs a `pretrain` section")
    kept = Training.of(workspace.pretraining, workspace.params).runs[0].finished()
    earlier = read_stored(Record, kept[0] / RECORD, FORMAT).model if kept else workspace.pretraining.model
    assert isinstance(earlier, Pretrain)
    ours, theirs = job.model.network, earlier.network
    shared_modules = (ours.me and theirs.me) or (ours.ifme and theirs.ifme)
    for key in ("backbone", "width", *(("excitation", "reduction") if shared_modules else ())):
        if (own := getattr(ours, key)) != (other := getattr(theirs, key)):
            raise UserError(f"its {key} is {own}, but pre-training's is {other}")


def _check_network(job: Job) -> None:
    """Builds the network, with its starting weights if they are there yet."""
    if isinstance(model := job.model, SupervisedModel):
        return
    if isinstance(model, FewShotModel) and model.network.weights == str(PRETRAINED):
        net: object = FewShotNet(model, start=False)
    else:
        net, _ = starting_network(model, 2)
    if isinstance(model, FewShotModel) and isinstance(net, FewShotNet) and trains(model):
        check_freezing(net, model.train)
