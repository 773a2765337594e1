"""What `--model` may name: a built-in model, a published one, one of the project's, or a checkpoint."""

from pathlib import Path
from typing import Any

import motionexcite
from runner.errors import UserError
from runner.models.backbones import JOIN, weights_origin
from runner.models.checkpoint import Checkpoint, is_published
from runner.models.names import BASELINE, DEFAULT, find_model
from runner.models.networks import FewShotNet
from runner.models.record import Record
from runner.models.ridge_options import RIDGE_OPTIONS
from runner.params import FewShotModel

# A join's parts are those of motionexcite's preset of the same name.
BUILT_IN: dict[str, dict[str, Any]] = {
    **{
        name: {"network": {"backbone": JOIN, "head": "ridge", "head_options": options}}
        for name, options in RIDGE_OPTIONS.items()
    },
    BASELINE: {"network": {"me": False, "ifme": False, "head": "prototypes"}},
}


def open_model(name: str | Path = DEFAULT, head: str | None = None) -> Checkpoint:
    """Finds a model without building its backbone. `head` replaces its own with an untrained one."""
    checkpoint = _open(name)
    own = getattr(getattr(checkpoint.record.model, "network", None), "head", None)
    return checkpoint if head is None or head == own else checkpoint.with_head(head)


def _open(name: str | Path) -> Checkpoint:
    if folder := find_model(name):
        return Checkpoint.load(folder)
    try:
        model = _resolved(str(name))
    except (motionexcite.WeightsError, ValueError) as error:
        raise UserError(f"{name}: {error}") from error
    origin = weights_origin(model.network)
    record = Record(name=str(name), model=model, input=model.input, training={"started_from": origin})
    return Checkpoint(record, None if is_published(model) else FewShotNet(model).eval())


def _resolved(name: str) -> FewShotModel:
    """The full settings that a name stands for today, with each repository at one commit."""
    model = FewShotModel.model_validate(_settings(name) | {"train": {"episodes": 0}})
    changes: dict[str, Any] = {"weights": _pinned(model.network.weights)}
    if model.network.backbone == JOIN:
        parts = [
            part if part["name"] == "flow" else part | {"weights": _pinned(part.get("weights", part["name"]))}
            for part in motionexcite.PRESETS[name]
        ]
        changes["backbone_options"] = {"parts": parts}
    return model.model_copy(update={"network": model.network.model_copy(update=changes)})


def _settings(name: str) -> dict[str, Any]:
    if name in BUILT_IN:
        return BUILT_IN[name]
    # The whole frame is squashed, not cropped, so that an upright person stays whole.
    wanted = motionexcite.Frames() if name.startswith("timm/") else motionexcite.native_frames(name)
    input = {"frames": wanted.count, "size": wanted.size, "crop": wanted.size}
    return {"input": input, "network": {"backbone": name, "weights": name, "head": "ridge"}}


def _pinned(weights: str | None) -> str | None:
    return weights and motionexcite.pin_weights(weights)
