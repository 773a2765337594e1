"""Finding what would stop a stage, before any stage runs."""

from runner.errors import UserError
from runner.evaluation.episodic import episode_samplers
from runner.files import digest
from runner.machine import Machine
from runner.models.networks import FewShotNet
from runner.params import FewShotModel, SupervisedModel
from runner.pipeline.workspace import Job, Workspace
from runner.project import trains
from runner.training.episodic import check_freezing, samplers
from runner.training.run import starting_network


def vet(workspace: Workspace) -> None:
    """Episodes can be filled, the device is there, and each network can be built with its weights."""
    Machine.choose(workspace.params.hardware)
    built: set[str] = set()
    for job in workspace.all_jobs():
        try:
            _vet(job, workspace, built)
        except UserError as error:
            raise UserError(f"{job.name}: {error}") from error


def _vet(job: Job, workspace: Workspace, built: set[str]) -> None:
    model, params = job.model, workspace.params
    if isinstance(model, SupervisedModel):
        return
    if isinstance(model, FewShotModel):
        episode_samplers(job.split.test, params.evaluate)
        processes = params.hardware.processes * params.hardware.nodes
        if trains(model):
            samplers(job.split, model.train)
            if (per_step := model.train.episodes_per_step) < processes:
                raise UserError(
                    f"{processes} processes need as many episodes_per_step or more, got {per_step}"
                )
    if (
        key := digest(model.network.model_dump(), getattr(model.train, "freeze", None), model.input.frames)
    ) in built:
        return
    built.add(key)
    if model.network.weights != "pretrained":
        net, _ = starting_network(model, 2)
    elif not params.pretrain or not isinstance(model, FewShotModel):
        raise UserError("`weights: pretrained` is for few-shot models, and needs a `pretrain` section")
    elif (theirs := params.pretrain.network.backbone) != model.network.backbone:
        raise UserError(f"its backbone is {model.network.backbone}, but pre-training's is {theirs}")
    else:
        net = FewShotNet(model, start=False)
    if isinstance(model, FewShotModel) and isinstance(net, FewShotNet) and trains(model):
        check_freezing(net, model.train)
