"""Settings of the small trained modules inside a frozen backbone. docs/adapters.md explains them."""

from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field, field_validator

import motionexcite
from runner.errors import UserError
from runner.files.plugins import describe_failure, load_class
from runner.params.section import Section

if TYPE_CHECKING:
    from torch import nn

_BUILT_IN = {"me": "MotionExcitation", "ifme": "CentredIFME", "spatial": "SpatialMotion"}

# One name, or a list of them.
Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
]


class Adapter(Section):
    """One entry of `adapters`: a `module` with its `options`, of which each stage in `after` gets its own."""

    module: str
    after: Names = Field(min_length=1)
    options: dict[str, Any] = {}

    @property
    def is_plugin(self) -> bool:
        """Whether `module` is the user's own `module:Class`."""
        return self.module not in _BUILT_IN

    def build(self, channels: int, *, reduction: int) -> "nn.Module":
        """The module for feature maps of `channels`. A built-in one takes the network's `reduction`."""
        from torch import nn

        make = (
            load_class(self.module, nn.Module)
            if self.is_plugin
            else getattr(motionexcite, _BUILT_IN[self.module])
        )
        try:
            return make(channels, **({} if self.is_plugin else {"reduction": reduction}) | self.options)
        except Exception as error:
            raise UserError(f"adapter {self.module}: {describe_failure(error)}") from error

    @field_validator("module")
    @classmethod
    def _is_known(cls, module: str) -> str:
        if ":" not in module and module not in _BUILT_IN:
            raise ValueError(f"must be one of {', '.join(_BUILT_IN)} or module:Class, got {module!r}")
        return module


class LoRASettings(Section):
    """The `lora` section: the arguments of `motionexcite.LoRA`."""

    stages: Names = ()
    rank: int = Field(default=8, ge=1, le=1024)
    alpha: float = Field(default=16, gt=0)
    layers: Names = ()
