"""What `--model` may name: a built-in model, one of the project's, or a checkpoint's path."""

from pathlib import Path
from typing import Any

from runner.errors import UserError
from runner.models.checkpoint import Checkpoint
from runner.models.image_backbone import PREFIX
from runner.models.networks import FewShotNet, build_head
from runner.models.record import Record
from runner.params import FewShotModel
from runner.project import MODELS

DEFAULT, BASELINE = "default", "resnet50-prototypes"
_WHOLE_FRAME = {"size": 224, "crop": 224}  # squashed, not cropped, so that an upright person stays whole


def _with_motion(backbone: str, frames: int) -> dict[str, Any]:
    network = {"backbone": PREFIX + backbone, "backbone_options": {"motion_frames": frames}}
    head = {"head": "ridge", "head_options": {"doubted": ["direction"]}}
    return {"input": {"sampling": "pairs", "frames": 32, **_WHOLE_FRAME}, "network": network | head}


BUILT_IN = {
    DEFAULT: _with_motion("vit_base_patch14_dinov2.lvd142m", 8),
    "fast": _with_motion("vit_small_patch14_dinov2.lvd142m", 4),
    BASELINE: {"network": {"me": False, "ifme": False, "head": "prototypes"}},
}


def open_model(name: str | Path = DEFAULT, head: str | None = None) -> Checkpoint:
    """`head` replaces the model's own with one that needs no training."""
    checkpoint = _open(name)
    if head is None:
        return checkpoint
    net, record = checkpoint.few_shot(), checkpoint.record
    assert isinstance(record.model, FewShotModel)
    if head == record.model.network.head:
        return checkpoint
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
    any_timm = {"input": _WHOLE_FRAME, "network": {"backbone": str(name), "head": "ridge"}}
    if not (settings := any_timm if str(name).startswith(PREFIX) else BUILT_IN.get(str(name))):
        trained = sorted(file.parent.name for file in MODELS.glob("*/model.json"))
        raise UserError(
            f"there is no trained model {name}. Train it with `dvc repro`, or give a checkpoint's folder or "
            f"one of: {', '.join([*trained, *BUILT_IN])}, timm/NAME"
        )
    model = FewShotModel.model_validate(settings | {"train": {"episodes": 0}})
    origin = {"started_from": model.network.weights}
    return Checkpoint(
        Record(name=str(name), model=model, input=model.input, training=origin), FewShotNet(model).eval()
    )
