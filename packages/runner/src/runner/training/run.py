"""Training one model, from its settings to its checkpoint."""

import shutil
from pathlib import Path

import torch
from torch import nn

from runner.datasets.clips import classes_of, fingerprint
from runner.datasets.prepared import FrameStore
from runner.datasets.splits import Split
from runner.errors import UserError
from runner.files import code_digest, digest
from runner.machine import Machine
from runner.models.checkpoint import Checkpoint, load_weights
from runner.models.embedding import weights_digest
from runner.models.networks import FewShotNet, Lite3DNet, PretrainNet, starts_from_checkpoint
from runner.models.record import Record
from runner.params import FewShotModel, Model, Pretrain, SupervisedModel
from runner.project import RESUME, training_code, trains
from runner.training.episodic import EpisodicTask
from runner.training.loop import Trainer
from runner.training.supervised import SupervisedTask
from runner.training.task import Task


def train_model(
    name: str,
    model: Model | Pretrain,
    split: Split,
    store: FrameStore,
    machine: Machine,
    folder: Path,
    **notes: object,
) -> Checkpoint:
    """Continues an interrupted run of the same settings, data, code and weights. `notes` are recorded."""
    torch.manual_seed(model.train.seed)
    untrained = not trains(model)
    classes = [] if untrained else classes_of(split.train)
    net, origin = starting_network(model, len(classes))
    notes |= {"started_from": origin}
    resume = RESUME / folder
    if not untrained:
        store.require([*split.train, *split.val])
        data = {"train": fingerprint(split.train), "val": fingerprint(split.val)}
        settings = model.model_dump(mode="json", exclude={"tables"})
        key = digest(
            settings, data, store.folder.name, weights_digest(net), code_digest(*training_code(model))
        )
        task = _task(net, model, split, store, machine)
        log = Trainer(task, model.train, machine).fit(resume / f"{key}.safetensors")
        notes |= {
            "unit": task.timetable.unit,
            "curve": log.curve,
            "kept": log.kept,
            "seconds": round(log.seconds),
        }
        notes |= {"clips": len(split.train), "fingerprints": data, **machine.describe()}
    size = sum(weight.numel() for weight in net.parameters())
    record = Record(
        name=name, model=model, input=model.input, classes=classes, parameters=size, training=notes
    )
    checkpoint = Checkpoint(record, net)
    if machine.rank == 0:
        checkpoint.save(folder)
        shutil.rmtree(resume, ignore_errors=True)
    return checkpoint


def starting_network(model: Model | Pretrain, classes: int) -> tuple[nn.Module, object]:
    """The network before training, and what its weights came from."""
    if isinstance(model, SupervisedModel):
        return Lite3DNet(model, classes), None
    net = FewShotNet(model) if isinstance(model, FewShotModel) else PretrainNet(model, classes)
    if not starts_from_checkpoint(model.network):
        return net, model.network.weights
    folder = Path(str(model.network.weights))
    earlier = Checkpoint.load(folder)
    if not isinstance(earlier.net, FewShotNet | PretrainNet):
        raise UserError(f"weights: {folder} holds a Lite-3DCNN, which has no backbone to start from")
    own = net.backbone.state_dict()  # ME or IFME may be switched off here, or new
    shared = {name: value for name, value in earlier.net.backbone.state_dict().items() if name in own}
    new = {name: value for name, value in own.items() if name.startswith(("me.", "ifme."))}
    load_weights(net.backbone, new | shared, folder)
    told = {key: earlier.record.training.get(key) for key in ("dataset", "test_classes", "started_from")}
    return net, {"checkpoint": earlier.record.name, **told}


def _task(net: nn.Module, model: Model | Pretrain, split: Split, store: FrameStore, machine: Machine) -> Task:
    if isinstance(model, FewShotModel):
        assert isinstance(net, FewShotNet)
        return EpisodicTask(net, split, store, model.train, machine)
    return SupervisedTask(net, split, store, model.train, machine)
