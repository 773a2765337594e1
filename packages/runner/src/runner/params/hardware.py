"""Settings that say where a run happens."""

from typing import Literal, Self

from pydantic import Field, model_validator

from runner.params.section import Count, Section


class Hardware(Section):
    device: str = Field(default="auto", pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    workers: int | None = Field(default=None, ge=0, le=1024)
    checkpointing: bool | None = None
    compile: bool | Literal["auto"] = False
    processes: Count = 1
    nodes: Count = 1
    rendezvous: str | None = None
    launcher: tuple[str, ...] = ()
    save_every: float = Field(default=120, ge=0)

    @model_validator(mode="after")
    def _can_meet(self) -> Self:
        if self.nodes > 1 and not self.rendezvous:
            raise ValueError(f"{self.nodes} nodes need rendezvous, the HOST:PORT of one of them")
        return self
