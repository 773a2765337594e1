"""A smoke test for `plan`: two steps of a model's real training, on a few of its real clips."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar, cast

import torch
from pydantic import BaseModel

import fewshot
from fewshot.names import WORDS
from runner.datasets.clips import Clip
from runner.datasets.prepared import FrameStore
from runner.datasets.splits import Split
from runner.errors import UserError
from runner.evaluation.independence import backbone_plugins, check_backbone, refusing_leaks
from runner.files.plugins import describe_failure
from runner.machine import Machine
from runner.models.encoder import unnamed
from runner.models.networks import FewShotNet
from runner.models.words import BACKBONE, Names
from runner.params import Evaluate, FewShotModel, Hardware, Model, Pretrain, SupervisedModel
from runner.params.schema import trains
from runner.pipeline.provenance import plugins_of, starting_weights
from runner.pipeline.workspace import Job, Workspace
from runner.progress import silenced
from runner.project import PRETRAINED, REHEARSALS
from runner.training.run import starting_network, train_model

S = TypeVar("S", bound=BaseModel)

_STEPS = 2  # the second runs on updated weights
_SIZE, _CROP = 44, 40  # the smallest pictures that leave a ResNet a 2x2 map


def rehearse(job: Job, workspace: Workspace) -> None:
    """Builds the job's network and trains it briefly. Raises a UserError for whatever would stop the run."""
    model, params = _shrunk(job.model), workspace.params
    # A CPU spares starting the GPU, but is too slow for a backbone at full size.
    full_size = not isinstance(model, SupervisedModel) and not model.network.kind.has_resnet_settings
    device = params.hardware.device if full_size and not params.hardware.launcher else "cpu"
    REHEARSALS.mkdir(parents=True, exist_ok=True)
    machine = Machine.choose(Hardware(device=device, precision="float32", workers=0, compile=False))
    names = workspace.names(job, machine)  # downloads show their progress here
    if not isinstance(model, SupervisedModel):
        net, _ = starting_network(model, 2)
    try:
        with silenced(), TemporaryDirectory(dir=REHEARSALS) as scratch:
            if isinstance(model, FewShotModel) and (not full_size or plugins_of(model)):
                _try_untrained(cast(FewShotNet, net), model, params.evaluate, machine.device, names)
            if trains(model):
                _train(replace(job, model=model), machine, Path(scratch), names)
    except (UserError, OSError):
        raise
    except Exception as error:
        raise UserError(f"a short trial failed: {describe_failure(error)}") from error


def _shrunk(model: Model | Pretrain) -> Model | Pretrain:
    """The model with a very short run, and with small pictures and episodes where its network allows."""
    train: dict[str, Any] = {"seed": 0, "epochs": _STEPS, "batch_size": 4}
    if isinstance(model, FewShotModel):
        train = {"seed": 0, "episodes": min(model.train.episodes, 1) * _STEPS, "episodes_per_step": 1}
        train |= {"queries": 1, "validate_every": _STEPS, "validation_episodes": 4}
        train |= {"cached_views": model.train.cached_views and 1}
        if model.network.head not in model.network.plugins:
            train |= {"way": 2, "shot": min(model.train.shot, 2)}
    model = _changed(model, train=_changed(model.train, **train))
    if isinstance(model, SupervisedModel):
        return model
    if starting_weights(model) == str(PRETRAINED):
        model = _changed(model, network=_changed(model.network, weights=None))
    return (
        _changed(model, input=_changed(model.input, size=_SIZE, crop=_CROP))
        if model.network.kind.has_resnet_settings
        else model
    )


def _train(job: Job, machine: Machine, scratch: Path, names: Names | None) -> None:
    """Trains nothing if too few clips can be read, which preprocessing will report."""
    settings, store = job.model.train, FrameStore(scratch / "frames", job.model.input)
    classes, each = getattr(settings, "way", 2), getattr(settings, "shot", 1) + 1
    train, val = (_few(part, classes, each + 1) for part in (job.split.train, job.split.val))
    if not isinstance(job.model, FewShotModel):
        val = train  # a few validation clips might be of other classes
    unreadable = store.prepare([*train, *val], job.data, workers=1)
    split = Split(train, val, [], job.split.method).without(unreadable)
    split = replace(split, train=_few(split.train, classes, each), val=_few(split.val, classes, each))
    if not unreadable or min(len(split.train), len(split.val)) >= classes * each:
        train_model(
            job.name,
            job.model,
            split,
            store,
            machine,
            scratch / "model",
            resume=scratch / "resume",
            names=names,
        )


def _try_untrained(
    net: FewShotNet, model: FewShotModel, settings: Evaluate, device: torch.device, names: Names | None
) -> None:
    """Scores the smallest test episodes on random features, and refuses a network that mixes clips."""
    for weight in net.parameters():
        if weight.requires_grad and not weight.any():  # a gate that starts at zero would hide what it lets in
            torch.nn.init.normal_(weight, std=0.1)
    shot = min(settings.shots)
    labels = [str(label) for label in range(settings.way) for _ in range(shot + 1)]
    features = {name: torch.randn(len(labels), *shape, device=device) for name, shape in net.shapes.items()}
    vectors = None
    if names and net.head.reads_names:
        width = len(next(iter(names.features.values())))
        vectors = {label: torch.randn(width) for label in labels}
        features[WORDS] = torch.randn(len(labels), BACKBONE["frames"], width, device=device)
    with refusing_leaks():
        evaluator = fewshot.Evaluator(net.head.eval().to(device), unnamed(features), names=vectors)
        evaluator.run(fewshot.EpisodeSampler(labels, way=settings.way, shot=shot), 2)
    if backbone_plugins(model.network):
        check_backbone(model.input.as_backbone(net.backbone), model.network, device)


def _few(clips: Sequence[Clip], classes: int, each: int) -> list[Clip]:
    """The first `each` clips of the first `classes` classes."""
    by_label = defaultdict(list)
    for clip in clips:
        by_label[clip.label].append(clip)
    return [clip for label in sorted(by_label)[:classes] for clip in by_label[label][:each]]


def _changed(section: S, **changes: Any) -> S:
    return section.model_copy(update=changes)
