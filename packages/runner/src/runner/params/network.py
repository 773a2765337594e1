"""Settings that describe a backbone and a head."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from runner.params.adapters import Adapter, LoRASettings
from runner.params.backbone_kind import BackboneKind
from runner.params.backbones import kind_named
from runner.params.section import Count, Section
from runner.params.trained_backbones import Adapted

Stage = Literal["stem", "layer1", "layer2", "layer3", "layer4"]


class BackboneSettings(Section):
    """The `network` section of pre-training: a backbone alone. docs/params.md explains each setting."""

    backbone: str = "resnet50"
    backbone_options: dict[str, Any] = {}
    weights: str | None = "timm/resnet50.tv_in1k"
    me: bool = True
    ifme: bool = True
    reduction: Count = 16
    excitation: Literal["normalized", "paper"] = "normalized"
    spatial: tuple[Stage, ...] = ()
    width: int | None = Field(default=None, ge=4, le=256)
    adapters: tuple[Adapter, ...] = ()
    lora: LoRASettings | None = None

    @property
    def kind(self) -> BackboneKind:
        """What builds this backbone, and answers every question that depends on its kind."""
        return Adapted(self) if self.adapters or self.lora else self.named_kind

    @property
    def named_kind(self) -> BackboneKind:
        """The kind of `backbone` itself, without its adapters."""
        return kind_named(self.backbone)(self)

    @property
    def plugins(self) -> list[str]:
        """Each `module:Class` that the settings name."""
        return self.kind.plugins

    @model_validator(mode="before")
    @classmethod
    def _own_defaults(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(name := given.get("backbone", "resnet50"), str):
            return given
        defaults = kind_named(name).defaults(name, given)
        return {key: value for key, value in defaults.items() if key in cls.model_fields} | given

    @model_validator(mode="after")
    def _names_its_weights(self) -> Self:
        _ = self.kind.published_weights  # a join refuses parts that are no list of settings
        return self


class Network(BackboneSettings):
    """The `network` section of a few-shot model: a backbone and a head."""

    head: str = "hme"
    head_options: dict[str, Any] = {}

    @property
    def plugins(self) -> list[str]:
        return super().plugins + [self.head] * (":" in self.head)
