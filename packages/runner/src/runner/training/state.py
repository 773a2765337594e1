"""All that a run needs to go on where it was killed, in one file that is replaced whole."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor, nn

from runner.files import atomic
from runner.models.checkpoint import save_tensors


@dataclass
class Log:
    """How far a run is, and what it has seen so far."""

    step: int = 0
    seconds: float = 0
    losses: list[dict[str, float]] = field(default_factory=list)  # each step's terms, since validation
    curve: list[dict[str, Any]] = field(default_factory=list)  # each validation's position, loss, accuracy
    kept: dict[str, Any] = field(default_factory=dict)  # the best of them
    warnings: list[str] = field(default_factory=list)


@dataclass
class State:
    """The network, its optimiser and its best weights. There is no random state: samples seed themselves."""

    net: nn.Module
    optimizer: torch.optim.Optimizer
    scaler: torch.amp.GradScaler
    log: Log = field(default_factory=Log)
    best: dict[str, Tensor] = field(default_factory=dict)

    def record(self, position: int, accuracy: float) -> None:
        """Adds a validation to the curve, and keeps the weights if none did better."""
        log = self.log
        names = dict.fromkeys(name for losses in log.losses for name in losses)
        means = {name: fmean(losses.get(name, 0) for losses in log.losses) for name in names}
        point = {"position": position, "loss": means.pop("loss", None), "accuracy": accuracy}
        log.curve.append(point | ({"terms": means} if len(means) > 1 else {}))
        log.losses = []
        if accuracy >= log.kept.get("accuracy", 0):
            log.kept = log.curve[-1]
            self.best = {name: value.to("cpu", copy=True) for name, value in self.net.state_dict().items()}

    def save(self, path: Path) -> None:
        """Replaces `path` whole, so that a kill or a full disk leaves the last state readable."""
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
        """Takes up what `save` wrote. A damaged file raises `SafetensorError`, and changes nothing."""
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
