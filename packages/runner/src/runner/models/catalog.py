"""What `--model` may name: a built-in model, a published one, one of the project's, or a checkpoint."""

from pathlib import Path
from typing import Any

import motionexcite
from runner.errors import UserError
from runner.models.checkpoint import Checkpoint, is_published
from runner.models.names import BUILT_IN, DEFAULT, find_model
from runner.models.networks import FewShotNet
from runner.models.record import ModelRecord
from runner.params import FewShotModel


def open_model(name: str | Path = DEFAULT, head: str | None = None) -> Checkpoint:
    """Finds a model without building its backbone. `head` replaces its own with an untrained one."""
    checkpoint = Checkpoint.load(folder) if (folder := find_model(name)) else open_built_in(str(name))
    own = getattr(getattr(checkpoint.record.model, "network", None), "head", None)
    return checkpoint if head is None or head == own else checkpoint.with_head(head)


def open_built_in(name: str, settings: dict[str, Any] | None = None) -> Checkpoint:
    """The built-in or published model `name`, whatever the project holds, or else an untrained one.

    `settings` are the latter's, as in params.yaml. The record has each repository at one commit, and the
    parts that a name such as `default` stands for today.
    """
    try:
        given = settings or BUILT_IN.get(name) or _published(name)
        model = FewShotModel.model_validate(given | {"train": {"episodes": 0}})
        network = model.network.model_copy(update=model.network.kind.pinned())
    except (motionexcite.WeightsError, ImportError, ValueError) as error:
        raise UserError(f"{name}: {error}") from error
    model = model.model_copy(update={"network": network})
    record = ModelRecord(
        name=name, model=model, input=model.input, training={"started_from": network.kind.origin}
    )
    return Checkpoint(record, None if is_published(model) else FewShotNet(model).eval())


def _published(name: str) -> dict[str, Any]:
    """The whole frame is squashed, not cropped, so that an upright person stays whole."""
    wanted = motionexcite.native_frames(name)
    input = {"frames": wanted.count, "size": wanted.size, "crop": wanted.size}
    return {"input": input, "network": {"backbone": name, "head": "ridge"}}
