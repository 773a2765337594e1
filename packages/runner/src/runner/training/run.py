"""Training one model, from its settings to its checkpoint."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import nn

from motionexcite import weights_digest
from motionexcite.modules.new_layers import new_tensor_names
from runner.datasets.clips import Clip, classes_of, fingerprint
from runner.datasets.prepared import FrameStore
from runner.datasets.splits import Split
from runner.errors import UserError
from runner.files import digest
from runner.machine import Machine
from runner.models.checkpoint import Checkpoint, load_weights
from runner.models.networks import BackboneNet, FewShotNet, Lite3DNet, PretrainNet
from runner.models.record import ModelRecord
from runner.models.words import Names
from runner.params import FewShotModel, Model, Pretrain, SupervisedModel
from runner.params.network import BackboneSettings
from runner.params.schema import trains
from runner.project import RESUME
from runner.training.episodic import EpisodicTask
from runner.training.loop import Trainer
from runner.training.names import TrainingNames
from runner.training.supervised import SupervisedTask
from runner.training.task import Task


def train_model(
    name: str,
    model: Model | Pretrain,
    split: Split,
    store: FrameStore,
    machine: Machine,
    folder: Path,
    *,
    resume: Path | None = None,
    live: Path | None = None,
    names: Names | None = None,
    **notes: object,
) -> Checkpoint:
    """Trains `model` on `split`, and saves its checkpoint in `folder`, with `notes` in the record.

    An interrupted run of the same settings, data and starting weights goes on from its state in the folder
    `resume`, which is removed at the end. DVCLive writes the curves to the folder `live`, if one is given.
    A head that reads the classes' names is given `names`.
    """
    torch.manual_seed(model.train.seed)
    classes = classes_of(split.train) if trains(model) else []
    net, earlier = starting_network(model, len(classes))
    notes |= {"started_from": _origin(model, earlier)}
    trained_on, validated_on = (earlier.trained_on, earlier.validated_on) if earlier else ([], [])
    resume = resume or RESUME / folder
    if trains(model):
        store.require([*split.train, *split.val])
        data = {"train": fingerprint(split.train), "val": fingerprint(split.val)}
        key = digest(model.model_dump(mode="json", exclude={"tables"}), data, weights_digest(net))
        task = _task(net, model, split, store, machine, names)
        log = Trainer(task, model.train, machine).fit(resume / f"{key}.safetensors", live)
        notes |= {"unit": task.timetable.unit, "curve": log.curve, "kept": log.kept, "warnings": log.warnings}
        notes |= {"seconds": round(log.seconds), "clips": len(split.train), "fingerprints": data}
        notes |= machine.describe()
        trained_on, validated_on = _with_keys(trained_on, split.train), _with_keys(validated_on, split.val)
    record = ModelRecord(
        name=name,
        model=net.model if isinstance(net, BackboneNet) else model,
        input=model.input,
        classes=classes,
        parameters=sum(weight.numel() for weight in net.parameters()),
        training=notes,
        trained_on=trained_on,
        validated_on=validated_on,
    )
    checkpoint = Checkpoint(record, net)
    if machine.rank == 0:
        checkpoint.save(folder)
        shutil.rmtree(resume, ignore_errors=True)
    return checkpoint


def starting_network(model: Model | Pretrain, classes: int) -> tuple[nn.Module, ModelRecord | None]:
    """The network before training, and the record of the checkpoint that its backbone came from, if any."""
    if isinstance(model, SupervisedModel):
        return Lite3DNet(model, classes), None
    if not model.network.kind.starts_from_checkpoint:
        return _new_network(model, classes), None
    folder = Path(str(model.network.weights))
    earlier = Checkpoint.load(folder)
    if not isinstance(earlier.net, BackboneNet):
        raise UserError(f"weights: {folder} holds a Lite-3DCNN, which has no backbone to start from")
    net = _new_network(_with_excitation_of(earlier.net.model.network, model), classes)
    own, theirs = net.backbone.state_dict(), earlier.net.backbone.state_dict()
    # A motion module may be switched off here, or new. LoRA keeps a layer's own weights in `base_layer`.
    sources = {name: name if name in theirs else name.replace(".base_layer.", ".") for name in own}
    shared = {name: theirs[source] for name, source in sources.items() if source in theirs}
    load_weights(net.backbone, {name: own[name] for name in new_tensor_names(net.backbone)} | shared, folder)
    return net, earlier.record


def _new_network(model: FewShotModel | Pretrain, classes: int) -> BackboneNet:
    return FewShotNet(model) if isinstance(model, FewShotModel) else PretrainNet(model, classes)


def _with_excitation_of(theirs: BackboneSettings, model: FewShotModel | Pretrain) -> FewShotModel | Pretrain:
    """ME and IFME that come from a checkpoint keep the form that they were trained in."""
    ours = model.network
    if ours.excitation == theirs.excitation or not ((ours.me and theirs.me) or (ours.ifme and theirs.ifme)):
        return model
    if "excitation" in ours.model_fields_set:
        raise UserError(
            f"weights: {ours.weights} has other ME and IFME; set `excitation: {theirs.excitation}`"
        )
    return model.model_copy(update={"network": ours.model_copy(update={"excitation": theirs.excitation})})


def _origin(model: Model | Pretrain, earlier: ModelRecord | None) -> object:
    """What the record says of the starting weights."""
    if earlier is None:
        return None if isinstance(model, SupervisedModel) else model.network.kind.origin
    told = {
        key: earlier.training.get(key) for key in ("dataset", "test_classes", "data_notes", "started_from")
    }
    return {"checkpoint": earlier.name, **told}


def _with_keys(known: list[str] | None, clips: Sequence[Clip]) -> list[str]:
    return sorted({*(known or ()), *(clip.key for clip in clips)})


def _task(
    net: nn.Module,
    model: Model | Pretrain,
    split: Split,
    store: FrameStore,
    machine: Machine,
    names: Names | None,
) -> Task:
    if isinstance(model, FewShotModel):
        assert isinstance(net, FewShotNet)
        read = TrainingNames.of(names, split) if names and net.head.reads_names else None
        return EpisodicTask(net, split, store, model.train, machine, read)
    return SupervisedTask(net, split, store, model.train, machine)
