"""All that a run needs to go on where it was killed, in one file that is replaced whole."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor, nn

from runner.files import atomic
from runner.models.checkpoint import save_tensors


@dataclass
class Log:
    step: int = 0
    seconds: float = 0
    losses: list[float] = field(default_factory=list)  # since the last validation
    curve: list[dict[str, Any]] = field(
        default_factory=list
    )  # position, loss and accuracy of each validation
    kept: dict[str, Any] = field(default_factory=dict)  # the best of them


@dataclass
class State:
    """It holds no random state: each sample seeds itself."""

    net: nn.Module
    optimizer: torch.optim.Optimizer
    scaler: torch.amp.GradScaler
    log: Log = field(default_factory=Log)
    best: dict[str, Tensor] = field(default_factory=dict)

    def record(self, position: int, accuracy: float) -> None:
        """Adds a validation to the curve, and keeps the weights if none did better."""
        log = self.log
        loss = sum(log.losses) / len(log.losses) if log.losses else None
        log.curve.append({"position": position, "loss": loss, "accuracy": accuracy})
        log.losses = []
        if accuracy >= log.kept.get("accuracy", 0):
            log.kept = log.curve[-1]
            self.best = {name: value.to("cpu", copy=True) for name, value in self.net.state_dict().items()}

    def save(self, path: Path) -> None:
        groups = {"net": self.net.state_dict(), "best": self.best, **self.optimizer.state_dict()["state"]}
        tensors = {
            f"{group}/{name}": value for group, named in groups.items() for name, value in named.items()
        }
        for leftover in path.parent.glob(".*"):  # of a write that was killed
            leftover.unlink()
        with atomic(path) as scratch:
            notes = {"log": vars(self.log), "scaler": self.scaler.state_dict()}
            save_tensors(tensors, scratch, {"notes": json.dumps(notes)})

    def load(self, path: Path) -> None:
        groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
        with safe_open(path, "pt") as stored:
            notes = json.loads(stored.metadata()["notes"])
            for key in stored.offset_keys():
                group, _, name = key.partition("/")
                groups[group][name] = stored.get_tensor(key).clone()
        self.net.load_state_dict(groups.pop("net"))
        self.best, self.log = groups.pop("best", {}), Log(**notes["log"])
        self.scaler.load_state_dict(notes["scaler"])
        # Fused optimisers walk a weight and its moments in memory order, so their layouts must agree.
        weights = [weight for group in self.optimizer.param_groups for weight in group["params"]]
        moments = {
            int(index): {name: _laid_out_like(weights[int(index)], value) for name, value in named.items()}
            for index, named in groups.items()
        }
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})


def _laid_out_like(weight: Tensor, value: Tensor) -> Tensor:
    return torch.empty_like(weight).copy_(value) if value.shape == weight.shape else value
