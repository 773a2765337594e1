"""The optimiser and its learning rate."""

import math
from typing import Any

import torch

from runner.params.training import Training


def build_optimizer(groups: list[dict[str, Any]], settings: Training) -> torch.optim.Optimizer:
    kind = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam, "adamw": torch.optim.AdamW}[settings.optimizer]
    momentum = {"momentum": settings.momentum} if settings.optimizer == "sgd" else {}
    optimizer = kind(groups, lr=settings.lr, weight_decay=settings.weight_decay, fused=True, **momentum)
    for group in optimizer.param_groups:
        group["peak_lr"] = group["lr"]
    return optimizer


def set_rate(optimizer: torch.optim.Optimizer, settings: Training, step: int, steps: int) -> None:
    """`cosine` climbs for the first 5% of the steps, then falls to zero."""
    share = 1.0
    if settings.schedule == "cosine":
        warm = max(1, round(0.05 * steps))
        share = (
            (step + 1) / warm if step < warm else (1 + math.cos(math.pi * (step - warm) / (steps - warm))) / 2
        )
    for group in optimizer.param_groups:
        group["lr"] = share * group["peak_lr"]
