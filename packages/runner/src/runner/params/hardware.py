"""Settings that say where a run happens."""

import shlex
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from runner.params.section import Section


class Hardware(Section):
    """The `hardware` section, which docs/params.md explains."""

    device: str = Field(default="auto", pattern=r"^(auto|cpu|mps|cuda(:\d{1,3})?)$")
    precision: Literal["auto", "float32", "bfloat16", "float16", "int8"] = "auto"
    workers: int | None = Field(default=None, ge=0, le=1024)
    checkpointing: bool | None = None
    compile: bool | Literal["auto"] = "auto"
    processes: int = Field(default=1, ge=1, le=1024)
    nodes: int = Field(default=1, ge=1, le=1024)
    rendezvous: str | None = None
    launcher: tuple[str, ...] = ()
    save_every: float = Field(default=120, ge=0)

    @field_validator("launcher", mode="before")
    @classmethod
    def _as_words(cls, given: Any) -> Any:
        """Takes `srun -N 2` and `[srun, -N, 2]` alike."""
        if isinstance(given, list):
            return [str(word) if type(word) is int else word for word in given]
        return shlex.split(given) if isinstance(given, str) else given

    @model_validator(mode="after")
    def _can_meet(self) -> Self:
        if self.nodes > 1 and not self.rendezvous:
            raise ValueError(f"{self.nodes} nodes need rendezvous, the HOST:PORT of one of them")
        if self.processes > 1 and (self.device == "mps" or ":" in self.device):
            raise ValueError(
                f"{self.processes} processes can't share the one device {self.device}. "
                "Set device to auto, and choose GPUs with CUDA_VISIBLE_DEVICES"
            )
        return self
