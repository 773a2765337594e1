"""The optimiser, and the schedule of its learning rate."""

import warnings
from typing import Any

import torch
from torch.optim import SGD, Adam, AdamW, Optimizer, lr_scheduler

from runner.params.training import Training

_WARMUP = 0.05  # the share of a cosine schedule's steps in which the rate climbs


def build_optimizer(groups: list[dict[str, Any]], settings: Training, dtype: torch.dtype) -> Optimizer:
    """The optimiser of `settings`, for training in the precision `dtype`. Adam takes `momentum` as beta 1."""
    shared: dict[str, Any] = {"lr": settings.lr, "weight_decay": settings.weight_decay}
    if settings.optimizer == "sgd":
        # If float16's loss scaler skips the first step, fused SGD leaves its momentum uninitialised.
        fused = not (settings.momentum and dtype == torch.float16)
        return SGD(groups, momentum=settings.momentum, fused=fused, **shared)
    kind = AdamW if settings.optimizer == "adamw" else Adam
    return kind(groups, betas=(settings.momentum or 0.9, 0.999), fused=True, **shared)


def build_scheduler(optimizer: Optimizer, settings: Training, steps: int) -> lr_scheduler.LRScheduler:
    """`constant` keeps each group's rate. `cosine` climbs to it, then falls to zero over the `steps`."""
    if settings.schedule == "constant":
        return lr_scheduler.ConstantLR(optimizer, factor=1)
    warm = max(1, round(_WARMUP * steps))
    climb = lr_scheduler.LinearLR(optimizer, start_factor=1 / warm, total_iters=max(1, warm - 1))
    fall = lr_scheduler.CosineAnnealingLR(optimizer, T_max=max(1, steps - warm))
    return lr_scheduler.SequentialLR(optimizer, [climb, fall], milestones=[warm])


def advance(scheduler: lr_scheduler.LRScheduler, steps: int = 1) -> None:
    """Moves the schedule on, whether or not the optimiser has stepped: on resuming, it hasn't."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Detected call of `lr_scheduler\.step\(\)` before")
        for _ in range(steps):
            scheduler.step()
