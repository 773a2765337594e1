"""What `--model` may name: a built-in model, one of the project's, or a checkpoint's path."""

from pathlib import Path
from typing import Any

from runner.errors import UserError
from runner.models.checkpoint import Checkpoint
from runner.models.networks import FewShotNet, build_head
from runner.models.record import Record
from runner.params import FewShotModel
from runner.project import MODELS

BUILT_IN: dict[str, dict[str, Any]] = {
    "resnet50-prototypes": {"network": {"me": False, "ifme": False, "head": "prototypes"}},
}
DEFAULT = "resnet50-prototypes"


def open_model(name: str | Path = DEFAULT, head: str | None = None) -> Checkpoint:
    """`head` replaces the model's own with one that needs no training."""
    checkpoint = _open(name)
    if head is None:
        return checkpoint
    net, record = checkpoint.few_shot(), checkpoint.record
    assert isinstance(record.model, FewShotModel)
    network = record.model.network.model_copy(update={"head": head, "head_options": {}})
    net.head = build_head(network, net.backbone, record.input).eval()
    if any(weight.requires_grad for weight in net.head.parameters()):
        raise UserError(f"the head {head} has weights to learn; name it in params.yaml, and train it")
    model = record.model.model_copy(update={"network": network})
    return Checkpoint(record.model_copy(update={"name": f"{record.name}+{head}", "model": model}), net)


def _open(name: str | Path) -> Checkpoint:
    """A project's own model goes before a built-in one of the same name."""
    for path in (MODELS / name, Path(name).expanduser()):
        folder = path.parent if path.name in ("model.json", "model.safetensors") else path
        if (folder / "model.json").exists():
            return Checkpoint.load(folder)
    if str(name) not in BUILT_IN:
        trained = sorted(file.parent.name for file in MODELS.glob("*/model.json"))
        raise UserError(
            f"there is no trained model {name}. Train it with `dvc repro`, or give a checkpoint's folder or "
            f"one of: {', '.join([*trained, *BUILT_IN])}"
        )
    model = FewShotModel.model_validate(BUILT_IN[str(name)] | {"train": {"episodes": 0}})
    origin = {"started_from": model.network.weights}
    return Checkpoint(
        Record(name=str(name), model=model, input=model.input, training=origin), FewShotNet(model).eval()
    )
