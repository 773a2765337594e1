"""model.json: all of a checkpoint but its weights."""

import math
from typing import Annotated, Any

from pydantic import BaseModel, Field, model_validator

from runner.params import FewShotModel, Input, Pretrain, SupervisedModel
from runner.params.backbones import MOTION_WEIGHTS, kind_named

FORMAT = 3


class ModelRecord(BaseModel):
    """What a checkpoint is, and how it was trained. Earlier formats are upgraded as they are read."""

    format: int = FORMAT
    name: str
    model: Annotated[FewShotModel | SupervisedModel | Pretrain, Field(discriminator="task")]
    input: Input
    classes: list[str] = []  # those it was trained on, in the order of a classifier's logits
    parameters: int = 0
    training: dict[str, Any] = {}  # the learning curve, the step that was kept, and where it ran
    weights_digest: str = ""
    # `Clip.key` of each clip that the weights learned from or were chosen on, in pre-training too.
    # Format 1 didn't record them: None.
    trained_on: list[str] | None = None
    validated_on: list[str] | None = None

    @property
    def kept_starting_weights(self) -> bool:
        """Whether it was trained, but never validated better than at its start, and so is as it started."""
        return self.training.get("kept", {}).get("position") == 0

    @model_validator(mode="before")
    @classmethod
    def _upgrade(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("format") in (1, 2) and isinstance(given.get("model"), dict):
            model = _from_format_1(given["model"]) if given["format"] == 1 else given["model"]
            return given | {"format": FORMAT, "model": _from_format_2(model)}
        return given


def _from_format_1(model: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had only the paper's ME and IFME, listed them for every backbone, and scaled no rate."""
    if isinstance(network := model.get("network"), dict):
        resnet = kind_named(str(network.get("backbone", "resnet50"))).has_resnet_settings
        changes = {"excitation": "paper"} if resnet else {"me": False, "ifme": False, "reduction": 16}
        model = model | {"network": changes | network if resnet else network | changes}
    if model.get("task") == "fewshot" and isinstance(train := model.get("train"), dict):
        model = model | {"train": {"scale_lr": False} | train}
    return model


def _from_format_2(model: dict[str, Any]) -> dict[str, Any]:
    """Until format 3, a user's own head got the descriptors of `motion_frames` scaled by their priors."""
    match network := model.get("network", {}):
        case {"head": str(head), "backbone_options": dict(options)} if ":" in head:
            if options.get("motion_frames"):
                scales = {name: math.sqrt(weight) for name, weight in MOTION_WEIGHTS.items()}
                return model | {"network": {**network, "backbone_options": options | {"scales": scales}}}
    return model
