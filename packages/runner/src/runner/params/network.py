"""Settings that describe a backbone and a head."""

from typing import Any, Literal

from pydantic import Field, model_validator

from runner.params.section import Count, Section

Stage = Literal["stem", "layer1", "layer2", "layer3", "layer4"]


def names_a_resnet(backbone: str) -> bool:
    """torchvision's names are bare, such as `resnet50`; a hub's hold a slash, and a plugin's a colon."""
    return ("resnet" in backbone or "resnext" in backbone) and not {"/", ":"} & set(backbone)


class Backbone(Section):
    backbone: str = "resnet50"
    backbone_options: dict[str, Any] = {}
    weights: str | None = "timm/resnet50.tv_in1k"
    me: bool = True
    ifme: bool = True
    reduction: Count = 16
    excitation: Literal["normalized", "paper"] = "normalized"
    spatial: tuple[Stage, ...] = ()
    width: int | None = Field(default=None, ge=4, le=256)

    @property
    def is_resnet(self) -> bool:
        """Whether it is a torchvision ResNet, the only kind of backbone that takes the motion modules."""
        return names_a_resnet(self.backbone)

    @model_validator(mode="before")
    @classmethod
    def _own_defaults(cls, given: Any) -> Any:
        """A backbone starts from the weights that were published with it; only a ResNet has ME and IFME."""
        if not isinstance(given, dict) or not isinstance(name := given.get("backbone", "resnet50"), str):
            return given
        if names_a_resnet(name):
            return {"weights": None if given.get("width") else f"timm/{name}.tv_in1k"} | given
        published = name if name.startswith(("timm/", "hf/")) else None
        return {"weights": published, "me": False, "ifme": False} | given


class Network(Backbone):
    head: str = "hme"
    head_options: dict[str, Any] = {}
