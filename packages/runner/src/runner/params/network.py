"""Settings that describe a backbone and a head."""

from typing import Any

from pydantic import model_validator

from runner.params.section import Count, Section


class Backbone(Section):
    backbone: str = "resnet50"
    backbone_options: dict[str, Any] = {}
    weights: str | None = "timm/resnet50.tv_in1k"
    me: bool = True
    ifme: bool = True
    reduction: Count = 16

    @model_validator(mode="before")
    @classmethod
    def _own_weights(cls, given: Any) -> Any:
        """Unless told otherwise, a backbone starts from the weights that were published with it."""
        if not isinstance(given, dict) or not isinstance(name := given.get("backbone"), str):
            return given
        published = None if ":" in name else name if name.startswith("timm/") else f"timm/{name}.tv_in1k"
        return {"weights": published} | given


class Network(Backbone):
    head: str = "hme"
    head_options: dict[str, Any] = {}
