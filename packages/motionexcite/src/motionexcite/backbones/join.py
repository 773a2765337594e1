"""Several backbones as one."""

from collections import Counter

import torch
from torch import Tensor, nn

from motionexcite.backbones.base import Backbone, Precision


class Join(Backbone):
    """Gives the features of all its `parts`. Frames that several parts want are asked for once.

    Where parts give features of one name, the later ones are numbered: `pool`, `pool2`, `pool3`.
    """

    def __init__(self, *parts: Backbone) -> None:
        if not parts:
            raise ValueError("a join needs at least one part")
        super().__init__(*dict.fromkeys(wanted for part in parts for wanted in part.inputs))
        self.parts = nn.ModuleList(parts)
        self._parts = parts  # the same, with their type

    def describe(self, *clips: Tensor) -> dict[str, Tensor]:
        given = dict(zip(self.inputs, clips, strict=True))
        joined: dict[str, Tensor] = {}
        seen: Counter[str] = Counter()
        for part in self._parts:
            for name, features in part(*(given[wanted] for wanted in part.inputs)).items():
                seen[name] += 1
                joined[name if seen[name] == 1 else f"{name}{seen[name]}"] = features
        return joined

    @property
    def workload(self) -> int:
        return max(part.workload for part in self._parts)

    def accelerate(self, device: torch.device, precision: Precision) -> None:
        for part in self._parts:
            part.accelerate(device, precision)
        super().accelerate(device, precision)

    def extra_repr(self) -> str:
        return repr([(type(part).__qualname__, part.inputs, part.extra_repr()) for part in self._parts])
